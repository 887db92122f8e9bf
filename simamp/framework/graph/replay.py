"""Running programs, and the scopes that hold their variables."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from simamp.arithmetic.formats import BFLOAT16, FLOATS, Array
from simamp.device import Device
from simamp.engine import tape
from simamp.engine.execute import compute
from simamp.engine.machine import Machine, current_machine
from simamp.engine.mode import Static, drawing
from simamp.engine.op import Arrays, Gradient, Op
from simamp.framework.graph import pir
from simamp.framework.graph.facts import ONEDNN_BFLOAT16
from simamp.framework.graph.program import (
    Call,
    ControlFlow,
    If,
    Operand,
    Program,
    Store,
    Symbol,
    symbol_of,
)
from simamp.framework.graph.sizes import resolved
from simamp.framework.places import device_at
from simamp.framework.runtime import announce_loss_scale, grad_mode
from simamp.framework.tensor import Tensor, imported, run
from simamp.ops.creation import filled
from simamp.ops.loss_scaling import CheckFiniteAndUnscale

_Values = ChainMap[str, Tensor]
_Operands = Sequence[Tensor | None]


class Scope:
    def __init__(self) -> None:
        self.variables: dict[str, Tensor] = {}

    def find_var(self, name: str) -> Tensor | None:
        return self.variables.get(name)

    def var(self, name: str) -> Tensor:
        return self.variables.setdefault(name, Tensor._of(np.zeros(0, np.float32), device_at(None)))


class Replaying(Static[Tensor]):
    def execute(
        self, machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        """Really run a recorded op."""
        op = drawing(machine, op, inputs)
        return compute(machine, place, op, inputs, reason, _is_in_onednn(place, op, inputs))


def _is_in_onednn(place: Device, op: Op, inputs: Arrays) -> bool:
    return (
        place.host is None
        and "bfloat16" in place.paddle.amp.reported_dtypes
        and op.kernel_dtype(*inputs) == BFLOAT16
        and op.names.phi.rstrip("_") in ONEDNN_BFLOAT16
    )


class Run:
    """One pass through a program. Its ops go on the tape if gradients are enabled."""

    def __init__(self, program: Program, scope: Scope, device: Device) -> None:
        self._program, self._scope, self._device = program, scope, device
        self._values: _Values = ChainMap()
        for symbol, supplier in program.supplied.items():
            self._values[symbol.name] = self._tensor(filled((), supplier(), symbol.dtype))
        self._counter: pir.Counter | None = None
        #: For each branch or loop whose gradient the program has, what went in and came out.
        self._taped: dict[int, tuple[_Operands, _Operands]] = {
            id(call.op.of): ((), ())
            for block in program.nested
            for call in block.calls
            if isinstance(call.op, Gradient) and isinstance(call.op.of, ControlFlow)
        }

    def feed(self, feed: Mapping[str, object]) -> None:
        for name in self._program.feeds:
            if name in feed:
                self.give(name, self._tensor(imported(feed[name])))

    def give(self, name: str, x: Tensor) -> None:
        symbol, array = self._program.feeds[name], x._array
        shape = symbol.declared_shape
        fits = len(shape) == array.ndim and all(
            n in (-1, m) for n, m in zip(shape, array.shape, strict=True)
        )
        if symbol.checks_feed and not (fits and array.dtype == symbol.dtype):
            raise ValueError(
                f"The fed Variable {name!r} should be {symbol.dtype} of shape {list(shape)}, "
                f"but received {array.dtype} of shape {list(array.shape)}."
            )
        self._values[name] = x

    def fetch(self, wanted: Sequence[Tensor | str]) -> list[Tensor]:
        """Run the program as an executor does."""
        names = [getattr(x if isinstance(x, str) else symbol_of(x), "name", x) for x in wanted]
        with grad_mode(False), self._running({x for x in names if isinstance(x, str)}):
            self._run_block(self._program, self._values)
        if not self._program.is_startup and any(
            call.key.phase == "optimizer" for call in self._program.calls
        ):
            current_machine().advance_step()
        fetched = [
            self._tensor((self._named(x) if isinstance(x, str) else x)._array) for x in names
        ]
        for x in fetched:
            if self._counter is not None:
                self._counter.count_fetch(x._array)
        return fetched

    def results(self) -> list[Tensor]:
        """Run the program as a function."""
        with self._running({x.name for x in self._program.results if isinstance(x, Symbol)}):
            return self._run_block(self._program, self._values)

    @contextmanager
    def _running(self, kept: set[str]) -> Iterator[None]:
        with current_machine().in_mode(Replaying()), pir.counting() as counts:
            self._counter = pir.Counter(self._program, kept) if counts else None
            yield

    def _run_block(self, block: Program, values: _Values) -> list[Tensor]:
        machine = current_machine()
        for step in block.steps:
            if isinstance(step, Store):
                self._store(step, values)
                continue
            inputs = [x if x is None else self._read(x, values) for x in step.inputs]
            for index, flows in enumerate(step.flows if machine.grad_enabled else ()):
                if not flows and (x := inputs[index]) is not None:
                    inputs[index] = self._tensor(x._array)
            with machine.scope(phase=step.key.phase, layer=step.key.layer):
                outputs = self._call(step, inputs, values)
            for symbol, output in zip(step.outputs, outputs, strict=True):
                if symbol is not None and output is not None:
                    values[symbol.name] = output
        return [self._read(x, values) for x in block.results]

    def _store(self, store: Store, values: _Values) -> None:
        stored = self._scope.variables[store.name] = self._tensor(
            self._read(store.value, values)._array
        )
        for level in values.maps:
            if store.name in level:
                level[store.name] = stored

    def _call(self, call: Call, inputs: _Operands, values: _Values) -> _Operands:
        op = call.op
        if isinstance(op, ControlFlow):
            return self._control(op, call, [x for x in inputs if x is not None], values)
        if isinstance(op, Gradient) and isinstance(op.of, ControlFlow):
            return self._control_gradient(op, inputs)
        if call.measures:
            op = resolved(op, lambda x: self._read(x, values)._array.shape)
        if isinstance(op, CheckFiniteAndUnscale) and inputs[0] is not None:
            announce_loss_scale(float(inputs[0].item()))
        outputs = run.verbatim(op, self._device, inputs, call.reason)
        if self._counter is not None:
            self._counter.count(call, [x if x is None else x._array for x in inputs])
        return outputs

    def _control(
        self, op: ControlFlow, call: Call, inputs: list[Tensor], outer: _Values
    ) -> list[Tensor]:
        is_differentiated = id(op) in self._taped
        if is_differentiated and not current_machine().grad_enabled:
            inputs = [self._tensor(x._array) for x in inputs]
            for x in inputs:
                x._stop_gradient = x._array.dtype not in FLOATS
        first = 1 + len(op.blocks[0].arguments)
        condition, *carried = inputs[:first]
        captured = zip(call.inputs[first:], inputs[first:], strict=True)
        values = outer.new_child({x.name: given for x, given in captured if isinstance(x, Symbol)})
        with grad_mode(is_differentiated or current_machine().grad_enabled):
            if isinstance(op, If):
                carried = self._run_block(op.blocks[0 if condition else 1], values)
            while not isinstance(op, If) and condition:
                (body,) = op.blocks
                given = {x.name: value for x, value in zip(body.arguments, carried, strict=True)}
                condition, *carried = self._run_block(body, values.new_child(given))
        if is_differentiated:
            self._taped[id(op)] = inputs, carried
        return carried

    def _control_gradient(self, op: Gradient, given: _Operands) -> _Operands:
        """Go back over the ops that really ran. What they did not use gets zeros."""
        inputs, outputs = self._taped[id(op.of)]
        roots = [
            (tape.edge_to(y), tape.Flow(dy._array))
            for y, dy in zip(outputs, given, strict=False)
            if y is not None and dy is not None and not y._stop_gradient
        ]
        wanted = [x if wanted else None for x, wanted in zip(inputs, op.wanted, strict=True)]
        targets = [tape.edge_to(x) for x in wanted if x is not None]
        reached = tape.Pass(current_machine()).towards(targets, roots)

        def gradient(x: Tensor) -> Tensor:
            found = reached.get(tape.edge_to(x))
            like = x._array
            return self._tensor(filled(like.shape, 0, like.dtype) if found is None else found.array)

        return [x if x is None else gradient(x) for x in wanted]

    def _tensor(self, array: Array) -> Tensor:
        return Tensor._of(array, self._device)

    def _named(self, name: str) -> Tensor:
        found = self._values.get(name, self._scope.find_var(name))
        if found is None:
            raise ValueError(
                f"(NotFound) {name!r} cannot be fetched: this program does not compute it."
            )
        return found

    def _read(self, x: Operand, values: _Values) -> Tensor:
        if not isinstance(x, Symbol):
            return self._tensor(x)
        if x.name in values:
            return values[x.name]
        if not x.persistent:
            raise ValueError(f"(NotFound) {x.name!r} has no value. Add it to `feed`.")
        if (variable := self._scope.find_var(x.name)) is None:
            raise RuntimeError(
                f"(NotFound) The variable {x.name} is not initialized. "
                "Run the startup program first."
            )
        if variable._array.dtype != x.dtype and not self._program.is_startup:
            raise ValueError(
                f"(InvalidArgument) The variable {x.name} holds {variable._array.dtype}, but the "
                f"program needs {x.dtype}. Call the optimizer's amp_init after the startup program."
            )
        return variable
