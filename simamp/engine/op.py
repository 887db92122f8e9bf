"""What an op declares: its name, its shape rule, its kernel and its gradient."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from simamp.arithmetic.formats import Array, DType
from simamp.arithmetic.rounding import widen
from simamp.device import Arithmetic
from simamp.device.kernels import known_ops

Shape = tuple[int, ...]
Arrays = tuple[Array | None, ...]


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
    """What a gradient kernel may read of its forward call. Only what it reads is widened."""

    inputs: Sequence[Any]
    outputs: Sequence[Any]
    #: For each input, whether its gradient is needed. Others may be returned, and are dropped.
    wanted: tuple[bool, ...]

    def input(self, index: int) -> Array:
        return widen(self.inputs[index])

    def output(self, index: int) -> Array:
        return widen(self.outputs[index])

    def shape(self, index: int = 0) -> Shape:
        return self.inputs[index].shape

    @property
    def x(self) -> Array:
        return self.input(0)

    @property
    def y(self) -> Array:
        return self.output(0)


class Op(Struct):
    """One op with its attributes, which are the fields of a subclass and never change.

    Kernels get half-precision inputs widened to float32, and their results are rounded once to
    the dtypes that `infer` gives. So a kernel spells out only the roundings before the last.
    An absent optional input or output is None.
    """

    #: Paddle's name for the op in AMP lists, statistics and kernel tables.
    name: ClassVar[str]
    #: The kernels only move elements, so they get them as they are stored.
    moves_data: ClassVar[bool] = False
    #: The result shares the first input's storage, where numpy can give a view.
    is_view: ClassVar[bool] = False
    #: How many leading inputs can have a gradient; None for all of them.
    differentiable: ClassVar[int | None] = None
    #: All outputs carry a gradient, not just the first, and `backward` gets a tuple of them.
    fans_out: ClassVar[bool] = False

    @property
    def label(self) -> str:
        """The name in events."""
        return self.name

    @property
    def kernel_name(self) -> str | None:
        """The name in kernel tables. An op without one runs on any device in any dtype."""
        return self.label.rstrip("_")

    def infer(self, *inputs: Any, **_: Any) -> Spec | tuple[Spec | None, ...]:
        """Check the inputs and give each output's shape and dtype, without reading any value."""
        raise NotImplementedError

    def kernel_dtype(self, *inputs: Any, **_: Any) -> DType:
        """The dtype that selects the kernel."""
        return inputs[0].dtype

    def forward(self, *on_and_inputs: Any, **_: Any) -> Any:
        """The kernel: takes the device's `Arithmetic` and arrays, and gives arrays."""
        raise NotImplementedError

    def backward(self, on: Arithmetic, dy: Any, saved: Saved) -> Any:
        """The gradient kernel: from the first output's gradient to those of the leading inputs."""
        raise NotImplementedError

    def reverse(self, x: Shaped) -> "Op | None":
        """The forward op that serves as the gradient, where Paddle has no gradient kernel."""
        return None

    def specs(self, inputs: Sequence[Any]) -> tuple[Spec | None, ...]:
        specs = self.infer(*inputs)
        return (specs,) if isinstance(specs, Spec) else specs

    def run(self, on: Arithmetic, inputs: Arrays) -> Any:
        return self.forward(on, *self.operands(inputs))

    def operands(self, arrays: Arrays) -> Arrays:
        return arrays if self.moves_data else tuple([x if x is None else widen(x) for x in arrays])

    def invalid(self, problem: str) -> ValueError:
        return ValueError(f"(InvalidArgument) {self.label}: {problem}")


class Gradient(Op):
    """An op's gradient kernel as an op of its own: it takes dy, the inputs, then the outputs."""

    of: Op
    wanted: tuple[bool, ...]
    #: How many output gradients come first.
    dy_count: int = 1

    @property
    def label(self) -> str:
        return f"{self.of.label.rstrip('_')}_grad"

    @property
    def kernel_name(self) -> str | None:
        """Some gradients have no kernel of their own, and exist wherever the op does."""
        own = f"{self.of.kernel_name}_grad"
        return own if own in known_ops() else self.of.kernel_name

    def infer(self, *arrays: Any) -> tuple[Spec | None, ...]:
        return tuple(
            [
                Spec(x.shape, x.dtype) if wanted else None
                for x, wanted in zip(arrays[self.dy_count :], self.wanted, strict=False)
            ]
        )

    def kernel_dtype(self, *arrays: Any) -> DType:
        return self.of.kernel_dtype(*arrays[self.dy_count : self.dy_count + len(self.wanted)])

    def run(self, on: Arithmetic, inputs: Arrays) -> Arrays:
        dys, rest = self.of.operands(inputs[: self.dy_count]), inputs[self.dy_count :]
        count = len(self.wanted)
        saved = Saved(rest[:count], rest[count:], self.wanted)
        grads = self.of.backward(on, dys if self.of.fans_out else dys[0], saved)
        grads = grads if isinstance(grads, tuple) else (grads,)
        return (*grads, *[None] * (count - len(grads)))
