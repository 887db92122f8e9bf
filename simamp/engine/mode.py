"""What a call of an op means: to run it, to add it to a program, or both."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec import structs

from simamp.arithmetic.formats import DType
from simamp.arithmetic.random import Stream
from simamp.device import Device
from simamp.engine.execute import compute
from simamp.engine.op import Arrays, Op
from simamp.engine.tensor import BaseTensor

if TYPE_CHECKING:
    from simamp.engine.machine import Machine

T = TypeVar("T", bound=BaseTensor)


def drawing(machine: "Machine", op: Op, inputs: Arrays) -> Op:
    """The op as it runs now. A random one draws afresh, unless it has a seed of its own."""
    if not isinstance(stream := getattr(op, "stream", None), Stream):
        return op
    if stream.has_own_seed:
        return structs.replace(op, stream=machine.of_its_kind(stream))
    return structs.replace(op, stream=machine.draw(op.advance(*inputs)))


class Mode(Generic[T]):
    """All that differs between eager and static programs. The answers here are eager mode's."""

    #: What Paddle's API reports, and checks.
    is_static = False
    #: Ops run as they are called, so Python can read their results.
    has_values = True
    #: To the user's code, what stands for a result is an instance of `paddle.Tensor`.
    values_are_tensors = True
    #: The result of a view op shares its input's storage.
    shares_views = True
    #: AMP keeps an op in float32 if its inputs are on the CPU.
    amp_needs_a_card = True
    #: Listeners hear of a loss scale from the call that unscales by it, and not from the executor.
    announces_loss_scale = True

    # Where Paddle issues other ops for one call of its API.

    #: `x / c` and `x ** c` have kernels that take the number as an attribute.
    has_scalar_kernels = True
    #: A constant initializer is `full_`, and not `full`.
    fills_in_place = True
    #: Gradients are clipped by `multiply_`, and not `multiply`.
    clips_in_place = True
    #: Batch norm in training is an in-place op, which AMP passes over.
    normalizes_in_place = False
    #: `where` expands its inputs to one shape first.
    expands_for_where = True
    #: `cross_entropy` masks the ignored labels even if no weight needs them.
    always_masks_labels = True
    #: `cross_entropy` takes its mean with `mean`, and not `reduce_mean`.
    has_mean_all = True

    def execute(
        self, machine: "Machine", place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        return compute(machine, place, op, inputs, reason)

    def draw(self, machine: "Machine") -> Stream:
        """The stream for a random op that has no seed of its own."""
        return machine.draw()

    def will_write(self, tensor: T) -> None:
        """Hear that a tensor is about to be given other values."""

    def declare(self, variable: T, fill: Callable[[], object]) -> None:
        """Set up a tensor that outlives a step. `fill` gives it its first values."""
        fill()

    def recast(self, variable: T, converted: Callable[[], T]) -> None:
        """Give such a tensor another dtype. `converted` computes its values in that one."""
        variable._rebind(converted()._array)

    def supplied(self, name: str, dtype: DType, number: Callable[[], float]) -> T | None:
        """A tensor that holds `number()` anew at each run of a program. None if there is none."""
        return None

    def append_backward(
        self, loss: T, parameters: Sequence[T | str], frozen: Iterable[T | str] | None
    ) -> list[tuple[T, T]] | None:
        """Add a backward pass to the program, and give the parameters with their gradients.

        None if there is no program, and the user calls `backward`.
        """
        return None


class Static(Mode[T]):
    """Paddle's rules for programs, whether one is being built or traced."""

    is_static = True
    shares_views = False
    amp_needs_a_card = False
    announces_loss_scale = False

    has_scalar_kernels = False
    fills_in_place = False
    clips_in_place = False
    normalizes_in_place = True
    expands_for_where = False
    always_masks_labels = False
    has_mean_all = False

    def draw(self, machine: "Machine") -> Stream:
        """A placeholder: a recorded op draws each time that it runs."""
        return Stream(0, 0)


#: It has no state, and serves any type of tensor.
EAGER: Mode[Any] = Mode()
