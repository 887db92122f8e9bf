"""The mode that adds op calls to the current program, and runs nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from simamp.arithmetic.formats import FLOAT32, HALVES, Array, DType
from simamp.device import Device
from simamp.engine import tape
from simamp.engine.dimension import assuming_equalities, dynamic
from simamp.engine.machine import Machine
from simamp.engine.mode import Static
from simamp.engine.op import UNKNOWN, Arrays, Op, Shaped, Spec
from simamp.engine.tensor import Storage
from simamp.framework.graph.program import (
    Call,
    Operand,
    Program,
    Store,
    Symbol,
    as_array,
    is_pir,
    symbol_of,
)
from simamp.framework.lacking import lacks
from simamp.framework.parameters import Parameter
from simamp.framework.runtime import Tracer, current_machine, runtime
from simamp.framework.tensor import Tensor, run
from simamp.ops.binary import AddN
from simamp.ops.creation import FullLike

_FAN_IN = "gradient fan-in"


class ScopeStorage(Storage):
    """A variable of the scope. Reading it gives its symbol, and writing records a store."""

    __slots__ = ("symbol",)

    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol

    @property
    def array(self) -> Array:
        return as_array(self.symbol)

    @array.setter
    def array(self, value: Array) -> None:
        builder().block.steps.append(Store(self.symbol.name, value, current_machine().key.phase))


@dataclass
class OpenBlock:
    """The block of a branch or loop, while it is recorded."""

    program: Program
    #: The tensors from outside that it has written to, each with what it was before.
    before: dict[Tensor, Tensor] = field(default_factory=dict)


class Builder(Static[Tensor]):
    has_values = False
    values_are_tensors = False
    symbol_type = Symbol

    def __init__(self) -> None:
        self.main, self.startup = Program(), Program()
        self.guarded = False
        self._open: list[OpenBlock] = []
        self._symbols = 0

    @property
    def block(self) -> Program:
        """Where the next op goes."""
        return self._open[-1].program if self._open else self.main

    def execute(
        self, machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        values: tuple[Operand | None, ...] = inputs
        if isinstance(op, tape.Accumulate):
            op, values, reason = AddN(), (*self._terms(values[0]), values[1]), _FAN_IN
        call = Call(machine.key, place, op, values, (), reason, self.guarded)
        call.outputs = tuple(spec and self.new_symbol(spec, call) for spec in self._specs(call))
        self.block.steps.append(call)
        return tuple(None if x is None else as_array(x) for x in call.outputs)

    def new_symbol(self, spec: Spec, producer: Call | None = None) -> Symbol:
        return self.symbol_type(self._fresh_name(), spec.shape, spec.dtype, producer)

    def _specs(self, call: Call) -> list[Spec | None]:
        """The old IR checks dtypes only when it runs, and gives a result its first input's."""
        try:
            return _inferred(call.op, call.inputs)
        except ValueError:
            castable = [x for x in call.inputs if x is not None and x.dtype in HALVES | {FLOAT32}]
            if is_pir() or len({x.dtype for x in castable}) < 2:
                raise
        alike = {id(x): Spec(x.shape, castable[0].dtype) for x in castable}
        self.main.awaits_casts = True
        return _inferred(call.op, [alike.get(id(x), x) for x in call.inputs])

    def _terms(self, total: Operand | None) -> tuple[Operand | None, ...]:
        """A program adds all of a tensor's gradients in one op, where eager mode adds in pairs."""
        adder = total.producer if isinstance(total, Symbol) else None
        if adder is None or adder.reason != _FAN_IN or adder not in self.block.steps:
            return (total,)
        if any(x is total for call in self.block.calls for x in call.inputs):
            return (total,)
        self.block.steps.remove(adder)
        return adder.inputs

    def _fresh_name(self) -> str:
        self._symbols += 1
        return f"%{self._symbols}"

    @contextmanager
    def adding_to(self, main: Program, startup: Program | None = None) -> Iterator[None]:
        outer = self.main, self.startup, self._open
        self.main, self.startup, self._open = main, startup or self.startup, []
        try:
            yield
        finally:
            self.main, self.startup, self._open = outer

    @contextmanager
    def inside(self, block: OpenBlock) -> Iterator[None]:
        self._open.append(block)
        try:
            yield
        finally:
            self._open.pop()

    def will_write(self, tensor: Tensor) -> None:
        if not self._open or isinstance(tensor._storage, ScopeStorage):
            return
        block = self._open[-1]
        if tensor not in block.before and symbol_of(tensor) not in block.program.defined:
            block.before[tensor] = self.snapshot(tensor)

    def snapshot(self, tensor: Tensor) -> Tensor:
        """The same value at the same point of the tape, which later writes do not reach."""
        copy = Tensor._of(tensor._array, tensor._place)
        if not tensor._stop_gradient:
            copy._edge, copy._stop_gradient = tape.edge_to(tensor), False
        return copy

    def feed(self, name: str, shape: Sequence[int | None], dtype: DType) -> Tensor:
        """An input of the program. None or a negative size is a dynamic dimension."""
        sizes = tuple(dynamic() if n is None or n < 0 else n for n in shape)
        symbol = self.main.feeds[name] = self.symbol_type(name, sizes, dtype)
        tensor = Tensor._of(as_array(symbol), current_machine().place)
        tensor.name = name
        return tensor

    def declare(self, variable: Tensor, fill: Callable[[], object]) -> None:
        """Make it a variable of the scope, which the startup program fills."""
        shape, dtype = variable._array.shape, variable._array.dtype
        variable._storage = ScopeStorage(Symbol(variable.name, shape, dtype, persistent=True))
        if isinstance(variable, Parameter):
            self.main.parameters[variable.name] = variable
        with self._at_startup():
            fill()

    def recast(self, variable: Tensor, converted: Callable[[], Tensor]) -> None:
        with self._at_startup():
            values = variable._storage.array = converted()._array
        retype(variable, values.dtype)

    def supplied(self, name: str, dtype: DType, number: Callable[[], float]) -> Tensor:
        symbol = Symbol(f"{name}{self._fresh_name()}", (), dtype)
        self.main.supplied[symbol] = number
        return Tensor._of(as_array(symbol), current_machine().place)

    def append_backward(
        self,
        loss: Tensor,
        parameters: Sequence[Tensor | str],
        frozen: Iterable[Tensor | str] | None,
    ) -> list[tuple[Tensor, Tensor]]:
        left_out = {x if isinstance(x, str) else x.name for x in frozen or ()}
        named = [self.main.parameters[x] if isinstance(x, str) else x for x in parameters]
        wanted = [
            p
            for p in named or self.main.all_parameters()
            if not p.stop_gradient and p.name not in left_out
        ]
        if not all(isinstance(p._storage, ScopeStorage) for p in wanted):
            lacks("training a parameter in a static program that was created in eager mode")
        found = zip(wanted, gradients_between([loss], wanted), strict=True)
        pairs = [(parameter, gradient) for parameter, gradient in found if gradient is not None]
        if not is_pir():
            self._name_gradients(pairs)
        return pairs

    def _name_gradients(self, pairs: Sequence[tuple[Tensor, Tensor]]) -> None:
        taken = {x.name for x in self.block.defined}
        for parameter, gradient in pairs:
            name, symbol = f"{parameter.name}@GRAD", symbol_of(gradient)
            if symbol and symbol.name.startswith("%") and name not in taken:
                symbol.name = name

    @contextmanager
    def _at_startup(self) -> Iterator[None]:
        self.startup.is_startup = True
        with self.adding_to(self.startup), as_written():
            yield


def builder() -> Builder:
    return current_machine().state(Builder)


def builder_in_force() -> Builder:
    """The Machine's own, or one that exports a function."""
    mode = current_machine().mode
    return mode if isinstance(mode, Builder) else builder()


def retype(variable: Tensor, dtype: DType) -> None:
    """From here on the program takes the variable to be of `dtype`."""
    symbol = symbol_of(variable)
    if symbol is None:
        lacks("casting, in a static program, a parameter that was created in eager mode")
    variable._storage = ScopeStorage(Symbol(symbol.name, symbol.shape, dtype, persistent=True))


def _inferred(op: Op, inputs: Sequence[Shaped | None]) -> list[Spec | None]:
    """The outputs' specs. A size that depends on values is dynamic."""
    specs, settle = assuming_equalities(lambda: op.specs(inputs))
    return [
        spec
        and Spec(tuple(dynamic() if n == UNKNOWN else n for n in settle(spec.shape)), spec.dtype)
        for spec in specs
    ]


@contextmanager
def as_written() -> Iterator[None]:
    """The ops inside get no casts from AMP, and no gradients."""
    machine, state = current_machine(), runtime()
    outer = machine.grad_enabled, state.tracer
    machine.grad_enabled, state.tracer = False, Tracer()
    try:
        yield
    finally:
        machine.grad_enabled, state.tracer = outer


def gradient_flows(
    results: Sequence[Tensor], within: Program
) -> dict[Call, Sequence[tape.Edge | None]]:
    """For each of the block's ops that a result depends on, where its inputs' gradients go."""
    calls = set(within.calls)
    flows: dict[Call, Sequence[tape.Edge | None]] = {}
    unvisited = [x._edge.node for x in results if x._edge is not None]
    while unvisited:
        node = unvisited.pop()
        if not node.edges:
            continue
        if not isinstance(node, tape.OpNode):
            lacks("PyLayer in a program that has control flow, or is rewritten for AMP")
        call = getattr(node.saved[len(node.edges)], "producer", None) if node.saved else None
        if call in calls and call not in flows:
            flows[call] = node.edges
            unvisited += [edge.node for edge in node.edges if edge is not None]
    return flows


def gradients_between(
    targets: Sequence[Tensor], inputs: Sequence[Tensor], seeds: Sequence[Tensor] = ()
) -> list[Tensor | None]:
    """Add the backward pass from `targets`, and give each input's gradient, if it has one."""
    machine = current_machine()
    with machine.scope(phase="backward"), as_written():
        seeds = seeds or [run(FullLike(1, target._array.dtype), target) for target in targets]
    roots = [
        (tape.edge_to(target), tape.Flow(seed._array))
        for target, seed in zip(targets, seeds, strict=True)
    ]
    edges = [tape.edge_to(x) for x in inputs]
    reached = tape.Pass(machine).towards(edges, roots)
    return [
        Tensor._of(reached[edge].array, x._place) if edge in reached else None
        for x, edge in zip(inputs, edges, strict=True)
    ]
