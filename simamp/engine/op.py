"""What an op declares: its name, its shape rule, its kernel and its gradient."""

from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from simamp.arithmetic.formats import Array, DType
from simamp.device import Arithmetic

Shape = tuple[int, ...]


class Shaped(Protocol):
    """All that a shape rule may know about an input."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> DType: ...


class Spec(NamedTuple):
    shape: Shape
    dtype: DType


class Saved(NamedTuple):
    """What a gradient kernel may read of its forward call."""

    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]
    #: For each input, whether its gradient is needed. Others may be returned, and are dropped.
    wanted: tuple[bool, ...]


class Op(Struct, frozen=True):
    """One op with its attributes, which are the fields of a subclass.

    Kernels get half-precision inputs widened to float32, and their results are rounded once to
    the dtypes that `infer` gives. So a kernel spells out only the roundings before the last.
    An absent optional input or output is None.
    """

    #: Paddle's name for the op in AMP lists, statistics and kernel tables.
    name: ClassVar[str]
    #: The kernel only moves elements, so it gets them as they are stored.
    moves_data: ClassVar[bool] = False
    #: The result shares the first input's storage, where numpy can give a view.
    is_view: ClassVar[bool] = False
    #: The op is listed in kernel tables. One that is not runs on any device in any dtype.
    is_listed: ClassVar[bool] = True
    #: How many leading inputs can have a gradient; None for all of them.
    differentiable: ClassVar[int | None] = None

    @property
    def label(self) -> str:
        """The name in events."""
        return self.name

    @property
    def kernel_name(self) -> str:
        """The name in kernel tables."""
        return self.label.rstrip("_")

    def infer(self, *inputs: Any, **_: Any) -> Spec | tuple[Spec | None, ...]:
        """Check the inputs and give each output's shape and dtype, without reading any value."""
        raise NotImplementedError

    def kernel_dtype(self, *inputs: Any, **_: Any) -> DType:
        """The dtype that selects the kernel."""
        dtype: DType = inputs[0].dtype
        return dtype

    def forward(self, *on_and_inputs: Any, **_: Any) -> Any:
        """The kernel: takes the device's `Arithmetic` and arrays, and gives arrays."""
        raise NotImplementedError

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Any:
        """The gradient kernel: from the first output's gradient to those of the leading inputs."""
        raise NotImplementedError

    def reverse(self, x: Shaped) -> "Op | None":
        """The forward op that serves as the gradient, where Paddle has no gradient kernel."""
        return None

    def invalid(self, problem: str) -> ValueError:
        return ValueError(f"(InvalidArgument) {self.label}: {problem}")


class Gradient(Op, frozen=True):
    """An op's gradient kernel as an op of its own: it takes dy, the inputs, then the outputs."""

    of: Op
    wanted: tuple[bool, ...]

    @property
    def label(self) -> str:
        return f"{self.of.name}_grad"

    def infer(self, dy: Shaped, *saved: Any) -> tuple[Spec | None, ...]:
        return tuple(
            Spec(x.shape, x.dtype) if wanted else None
            for x, wanted in zip(saved, self.wanted, strict=False)
        )

    def kernel_dtype(self, dy: Shaped, *saved: Any) -> DType:
        return self.of.kernel_dtype(*saved[: len(self.wanted)])

    def forward(self, on: Arithmetic, dy: Array, *saved: Any) -> tuple[Array | None, ...]:
        count = len(self.wanted)
        grads = self.of.backward(on, dy, Saved(saved[:count], saved[count:], self.wanted))
        grads = grads if isinstance(grads, tuple) else (grads,)
        return (*grads, *[None] * (count - len(grads)))
