"""The mode of `to_static`, which runs ops by the rules of programs and keeps a list of them."""

from simamp.device import Device
from simamp.engine.machine import Machine
from simamp.engine.mode import Static
from simamp.engine.op import Arrays, Op
from simamp.framework.graph.program import Call, Program, Symbol
from simamp.framework.graph.replay import replay
from simamp.framework.tensor import Tensor


class Tracing(Static[Tensor]):
    """Runs each op as it is recorded, so that the tape and the parameters stay the eager ones."""

    def __init__(self) -> None:
        self.program = Program()

    def execute(
        self, machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        outputs = replay(machine, place, op, inputs, reason)
        call = Call(machine.key, place, op, _symbols(inputs), _symbols(outputs), reason)
        self.program.steps.append(call)
        return outputs


def _symbols(arrays: Arrays) -> tuple[Symbol | None, ...]:
    return tuple(x if x is None else Symbol("", x.shape, x.dtype) for x in arrays)
