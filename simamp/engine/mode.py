"""What a call of an op means: to run it, to add it to a program, or both."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from simamp.arithmetic.random import Stream
from simamp.device import Device
from simamp.engine.execute import compute
from simamp.engine.op import Arrays, Op
from simamp.engine.tensor import BaseTensor

if TYPE_CHECKING:
    from simamp.engine.machine import Machine

T = TypeVar("T", bound=BaseTensor)


class Mode:
    """All that differs between eager and static programs. The answers here are eager mode's."""

    #: What Paddle's API reports, and checks.
    is_static = False
    #: Python can read a tensor's values.
    has_values = True
    #: The result of a view op shares its input's storage.
    shares_views = True

    def execute(
        self, machine: "Machine", place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        return compute(machine, place, op, inputs, reason)

    def draw(self, machine: "Machine") -> Stream:
        """The stream for a random op that has no seed of its own."""
        return machine.draw()

    def declare(self, variable: T, fill: Callable[[T], object]) -> None:
        """Set up a tensor that outlives a step. `fill` gives it its first values."""
        fill(variable)


class Static(Mode):
    """Paddle's rules for programs, whether one is being built or traced."""

    is_static = True
    shares_views = False

    def draw(self, machine: "Machine") -> Stream:
        """A placeholder: a recorded op draws each time that it runs."""
        return Stream(0, 0)


EAGER = Mode()
