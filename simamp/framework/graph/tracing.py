"""The mode of `to_static`, which runs ops by the rules of programs and keeps a list of them."""

import weakref
from collections.abc import Callable
from typing import TypeVar

from simamp.arithmetic.formats import Array
from simamp.device import Device
from simamp.engine.machine import Machine, current_machine
from simamp.engine.op import Arrays, Op
from simamp.framework.graph import pir
from simamp.framework.graph.program import Call, Program, Symbol
from simamp.framework.graph.replay import Replaying
from simamp.framework.nested import within
from simamp.framework.tensor import Tensor

Result = TypeVar("Result")


class Tracing(Replaying):
    """Runs each op as it is recorded, so that the tape and the parameters stay the eager ones."""

    def __init__(self) -> None:
        self.program = Program()
        self._results: dict[int, tuple[weakref.ref[Array], Symbol]] = {}

    def trace(self, function: Callable[[], Result]) -> Result:
        with current_machine().in_mode(self), pir.counting() as counts:
            result = function()
        if counts:
            self._count([x._array for x in within(result) if isinstance(x, Tensor)])
        return result

    def execute(
        self, machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        outputs = super().execute(machine, place, op, inputs, reason)
        symbols = tuple(x if x is None else self._symbol(x) for x in inputs)
        call = Call(machine.key, place, op, symbols, (), reason)
        call.outputs = tuple(x if x is None else self._result(x, call) for x in outputs)
        self.program.steps.append(call)
        return outputs

    def _symbol(self, x: Array) -> Symbol:
        known = self._results.get(id(x))
        return known[1] if known and known[0]() is x else Symbol("", x.shape, x.dtype)

    def _result(self, x: Array, call: Call) -> Symbol:
        symbol = Symbol(f"%{len(self.program.steps)}.{id(x)}", x.shape, x.dtype, call)
        self._results[id(x)] = weakref.ref(x), symbol
        return symbol

    def _count(self, results: list[Array]) -> None:
        calls, kept = self.program.calls, {self._symbol(x).name for x in results}
        for call in calls if current_machine().grad_enabled else ():
            read = pir.read_by_gradient(call.op, call.inputs, call.outputs)
            kept.update(x.name for x in read if isinstance(x, Symbol))
        counter = pir.Counter(self.program, kept)
        for call in calls:
            counter.count(call, call.inputs)
