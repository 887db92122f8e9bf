"""Turning an eager function into a program that runs without its Python code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from simamp.arithmetic.formats import Array, DType
from simamp.device import Arithmetic, Device
from simamp.engine.dimension import declared
from simamp.engine.execute import run_kernel
from simamp.engine.machine import Machine, current_machine
from simamp.engine.mode import EAGER, Static
from simamp.engine.op import Arrays, Op, Shape
from simamp.engine.op import Spec as Spec
from simamp.framework.graph import structure
from simamp.framework.graph.builder import Builder
from simamp.framework.graph.program import ControlFlow, Operand, Program, Symbol, as_array
from simamp.framework.graph.sizes import generalized
from simamp.framework.lacking import lacks
from simamp.framework.runtime import grad_mode
from simamp.framework.tensor import Tensor
from simamp.ops.creation import Measure

#: The answers of a mode that decide which ops a call issues.
_COMPOSITION = [
    name
    for name, answer in vars(Static).items()
    if isinstance(answer, bool) and name not in ("is_static", "shares_views")
]
_ENOUGH_RECORDINGS = 5


class Exported(NamedTuple):
    program: Program
    variables: Mapping[str, Tensor]


class _Watched(Symbol):
    """Notes whether Python read its shape. Python may read its value if shapes alone decide it."""

    was_measured = False

    @property
    def declared_shape(self) -> Shape:
        self.was_measured = True
        return declared(self.shape)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        call = self.producer
        if call is None or isinstance(call.op, ControlFlow) or getattr(call.op, "stream", None):
            _needs_values()
        read = _blank if isinstance(call.op, Measure) else np.asarray
        inputs = tuple(x if x is None else read(x) for x in call.inputs)
        on = Arithmetic(call.place, call.op.kernel_dtype(*inputs), call.op.kernel_name)
        outputs = run_kernel(on, call.op, inputs, call.op.specs(inputs))
        return np.asarray(outputs[call.outputs.index(self)], dtype)


def _blank(x: Operand) -> Array:
    shape = x.declared_shape if isinstance(x, Symbol) else x.shape
    if -1 in shape:
        _needs_values()
    return np.broadcast_to(np.zeros((), x.dtype), shape)


def _needs_values() -> NoReturn:
    lacks(
        "saving a function whose Python code needs the values of a tensor, as `if x > 0` does. "
        "Use static.nn.cond or while_loop"
    )


class Exporter(Builder):
    """Records the very ops that the function runs when it is called."""

    values_are_tensors = True
    symbol_type = _Watched

    def __init__(self, variables: Mapping[str, Tensor]) -> None:
        super().__init__()
        vars(self).update({name: getattr(EAGER, name) for name in _COMPOSITION})
        self._variables = {
            id(x._array): _Watched(name, x._array.shape, x._array.dtype, persistent=True)
            for name, x in variables.items()
        }
        self._held = {id(x._storage) for x in variables.values()}

    @contextmanager
    def by_static_rules(self) -> Iterator[None]:
        outer = {name: vars(self).pop(name) for name in _COMPOSITION if name in vars(self)}
        try:
            yield
        finally:
            vars(self).update(outer)

    def execute(
        self, machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        named = (
            as_array(self._variables[id(x)]) if id(x) in self._variables else x for x in inputs
        )
        return super().execute(machine, place, op, tuple(named), reason)

    def declare(self, variable: Tensor, fill: Callable[[], object]) -> None:
        lacks("saving a function that creates parameters")

    def will_write(self, tensor: Tensor) -> None:
        if id(tensor._storage) in self._held:
            lacks(f"saving a function that changes the parameter or buffer {tensor.name}")
        super().will_write(tensor)


def export(
    function: Callable[[list[Tensor]], object],
    inputs: Mapping[str, Spec],
    variables: Mapping[str, Tensor],
) -> Exported:
    """A size of -1 is dynamic. The program's results are the tensors that `function` gives."""
    recordings: list[Program] = []
    failures: list[Exception] = []
    is_fixed = all(-1 not in spec.shape for spec in inputs.values())
    for family in _families():
        for size_of in family[:1] if is_fixed else family:
            try:
                recordings.append(_recorded(function, _sized(inputs, size_of), variables))
            except (ValueError, AssertionError, IndexError) as error:
                if is_fixed:
                    raise
                failures.append(error)  # The function does not take these sizes.
        if is_fixed or len(recordings) >= _ENOUGH_RECORDINGS:
            break
    else:
        if not recordings:
            raise failures[0]
        lacks("saving a function that takes so few sizes. Give the InputSpec a fixed size")
    blocks = (block for recording in recordings for block in recording.nested)
    read = {x.name for block in blocks for x in block.defined if getattr(x, "was_measured", False)}
    program = generalized(recordings, read | inputs.keys())  # `len(x)` reads a shape unseen.
    program = replace(program.pruned(program.results), feeds=program.feeds)
    return Exported(program, {x.name: variables[x.name] for x in program.needed})


#: From the position of an input, and an axis.
_SizeOf = Callable[[int, int], int]


def _families() -> Iterator[list[_SizeOf]]:
    """Sizes to try. The first tell dimensions apart best, and the later suit more functions."""

    def family(bases: Sequence[int], unit: int, by_input: int, by_axis: int) -> list[_SizeOf]:
        def sizes(turn: int, base: int) -> _SizeOf:
            def size_of(position: int, axis: int) -> int:
                if axis == 0:
                    return 2 + turn + (by_input > 1) * position * (turn + 1)
                apart = bool(by_input) * position * (turn + 2) + by_axis * axis * (turn * turn + 1)
                return unit * (base + apart)

            return size_of

        return [sizes(turn, base) for turn, base in enumerate(bases)]

    wide, small = (3, 10, 33, 68, 131, 278, 519), (2, 3, 4, 5, 6, 7)
    for by_input, by_axis in ((2, 1), (1, 1), (0, 1), (0, 0)):
        yield family(wide, 1, by_input, by_axis)
        yield family(small, 32, by_input, by_axis)
    yield family(small, 1, 0, 0)


def _sized(inputs: Mapping[str, Spec], size_of: _SizeOf) -> dict[str, Spec]:
    return {
        name: Spec(tuple(size_of(at, axis) if n < 0 else n for axis, n in enumerate(shape)), dtype)
        for at, (name, (shape, dtype)) in enumerate(inputs.items())
    }


def _recorded(
    function: Callable[[list[Tensor]], object],
    inputs: Mapping[str, Spec],
    variables: Mapping[str, Tensor],
) -> Program:
    machine, exporter = current_machine(), Exporter(variables)
    listeners, machine.listeners = machine.listeners, []  # Nothing runs, so nothing is to be heard.
    try:
        with machine.in_mode(exporter), machine.scope(layer=""), grad_mode(False):
            result = function([exporter.feed(name, *spec) for name, spec in inputs.items()])
    finally:
        machine.listeners = listeners
    _, tensors = structure.flattened(result, (Tensor,))
    return replace(exporter.main, results=tuple(x._array for x in tensors))
