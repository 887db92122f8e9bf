"""What an op declares: its names, its traits, its shape rule, its formula and its gradient."""

from collections.abc import Sequence
from enum import Enum, Flag, auto
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from simamp.arithmetic.formats import Array, DType
from simamp.arithmetic.promotion import promoting
from simamp.arithmetic.rounding import widen
from simamp.device import Arithmetic, Device
from simamp.device.kernels import known_ops
from simamp.engine.families import call_kernel
from simamp.engine.registry import OPS, Names, register

Shape = tuple[int, ...]
Arrays = tuple[Array | None, ...]

#: What a shape rule gives for a dimension that depends on the inputs' values.
UNKNOWN = -1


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
        return promoting(widen(self.inputs[index]))

    def output(self, index: int) -> Array:
        return promoting(widen(self.outputs[index]))

    def shape(self, index: int = 0) -> Shape:
        return self.inputs[index].shape

    @property
    def x(self) -> Array:
        return self.input(0)

    @property
    def y(self) -> Array:
        return self.output(0)


class Promotion(Flag):
    """How an op's first two inputs are brought to one dtype."""

    NONE = 0
    #: Two float dtypes become the wider one.
    FLOATS = auto()
    #: A 0-D input counts as a Python number, and so takes the other's dtype.
    SCALARS = auto()
    #: Integers become float32.
    INTEGERS = auto()
    #: The kernel can itself widen a half-precision second input to float32.
    IN_KERNEL = auto()


class Checked(Enum):
    """When the NaN checker looks at an op's results."""

    ALWAYS = auto()
    OUTSIDE_BACKWARD = auto()
    NEVER = auto()


class Op(Struct):
    """One op with its attributes, which are the fields of a subclass and never change.

    Kernels get half-precision inputs widened to float32, and their results are rounded once to
    the dtypes that `infer` gives. So a kernel spells out only the roundings before the last.
    An absent optional input or output is None.
    """

    #: Paddle's name for the op in AMP lists, statistics and kernel tables.
    name: ClassVar[str]
    #: Its other names, where they do not follow from that one. A subclass inherits none.
    phi_name: ClassVar[str]
    old_ir_name: ClassVar[str]
    c_ops_name: ClassVar[str | None]

    #: The kernels only move elements, so they get them as they are stored.
    moves_data: ClassVar[bool] = False
    #: The formula makes sense on integers, though Paddle has kernels for floats alone.
    exact_on_integers: ClassVar[bool] = False
    #: The result shares the first input's storage, where numpy can give a view.
    is_view: ClassVar[bool] = False
    #: How many leading inputs can have a gradient; None for all of them.
    differentiable: ClassVar[int | None] = None
    #: All outputs carry a gradient, not just the first, and `backward` gets a tuple of them.
    fans_out: ClassVar[bool] = False
    #: The shape rule gives `UNKNOWN` for some dimension.
    shape_depends_on_values: ClassVar[bool] = False
    #: False if a library of the machine decides its last bits. Recording it then gives a warning.
    same_bits_everywhere: ClassVar[bool] = True

    #: How many leading inputs decide the dtype under AMP and are cast down; None for all of them.
    #: With 0, AMP leaves the op alone.
    amp_inputs: ClassVar[int | None] = None
    promotion: ClassVar[Promotion] = Promotion.NONE

    #: Eager statistics count it. They count calls of Paddle's C++ API, which some ops go around.
    counted: ClassVar[bool] = True
    #: Paddle computes the gradient with one call of this op for each result, and counts those.
    gradient_counted_as: ClassVar["type[Op] | None"] = None
    #: The dtype under which a program's statistics count it, if not that of its kernel.
    counted_in_programs_as: ClassVar[DType | None] = None
    checked: ClassVar[Checked] = Checked.ALWAYS
    #: The first `paddle.composition.version` whose recordings have a line for it.
    recorded_since: ClassVar[int] = 1
    #: The ops with which another device does the same work.
    replaces: ClassVar["tuple[type[Op], ...]"] = ()

    def __init_subclass__(cls) -> None:
        for names in cls.declared_names():
            register(cls, names)

    @classmethod
    def declared_names(cls) -> Sequence[Names]:
        """An op whose label follows its attributes overrides this, and gives them all."""
        own = vars(cls)
        if "name" not in own:
            return ()
        irregular = {key: own[f"{key}_name"] for key in Names._fields if f"{key}_name" in own}
        return (Names.of(cls.name, **irregular),)

    @property
    def label(self) -> str:
        """The name in events."""
        return self.name

    @property
    def names(self) -> Names:
        return OPS[self.label].names

    @property
    def pir_name(self) -> str:
        """PIR adds an underscore where the op writes to its inputs."""
        return self.names.phi

    @property
    def old_ir_amp_inputs(self) -> int | None:
        """Like `amp_inputs`, when a program of the old IR is rewritten."""
        return self.amp_inputs

    @property
    def kernel_name(self) -> str | None:
        """The name in kernel tables. An op without one runs on any device in any dtype."""
        return self.label.rstrip("_")

    def kernel_name_on(self, device: Device) -> str | None:
        """A later revision's tables may name kernels that the first ones do not."""
        return self.kernel_name

    def infer(self, *inputs: Any, **_: Any) -> Spec | tuple[Spec | None, ...]:
        """Check the inputs and give each output's shape and dtype, without reading any value."""
        raise NotImplementedError

    def kernel_dtype(self, *inputs: Any, **_: Any) -> DType:
        """The dtype that selects the kernel."""
        return inputs[0].dtype

    def forward(self, *on_and_inputs: Any, **_: Any) -> Any:
        """The formula: takes the device's `Arithmetic` and arrays, and gives arrays.

        It runs unless the device's kernel family has a kernel of its own. So does `backward`.
        """
        raise NotImplementedError

    def backward(self, on: Arithmetic, dy: Any, saved: Saved) -> Any:
        """The gradient kernel: from the first output's gradient to those of the leading inputs."""
        raise NotImplementedError

    def reverse(self, x: Shaped) -> "Op | None":
        """The forward op that serves as the gradient, where Paddle has no gradient kernel."""
        return None

    def specs(self, inputs: Sequence[Shaped | None]) -> tuple[Spec | None, ...]:
        specs = self.infer(*inputs)
        return (specs,) if isinstance(specs, Spec) else specs

    def run(self, on: Arithmetic, inputs: Arrays) -> Any:
        return call_kernel(self, "forward", on, *self.operands(inputs))

    def operands(self, arrays: Arrays) -> Arrays:
        if self.moves_data:
            return arrays
        return promoting(tuple([x if x is None else widen(x) for x in arrays]))

    def invalid(self, problem: str) -> ValueError:
        return ValueError(f"(InvalidArgument) {self.label}: {problem}")


class Gradient(Op):
    """An op's gradient kernel as an op of its own: it takes dy, the inputs, then the outputs."""

    counted = False
    of: Op
    wanted: tuple[bool, ...]
    #: How many output gradients come first.
    dy_count: int = 1

    @property
    def label(self) -> str:
        return f"{self.of.label.rstrip('_')}_grad"

    @property
    def names(self) -> Names:
        return self.of.names.of_gradient()

    @property
    def kernel_name(self) -> str | None:
        """Some gradients have no kernel of their own, and exist wherever the op does."""
        own = f"{self.of.kernel_name}_grad"
        return own if own in known_ops() else self.of.kernel_name

    def kernel_name_on(self, device: Device) -> str | None:
        own = f"{self.of.kernel_name}_grad"
        return own if own in device.known_ops else self.of.kernel_name

    def infer(self, *arrays: Any) -> tuple[Spec | None, ...]:
        return tuple(
            [
                Spec(x.shape, x.dtype) if wanted else None
                for x, wanted in zip(arrays[self.dy_count :], self.wanted, strict=False)
            ]
        )

    def kernel_dtype(self, *arrays: Shaped | None) -> DType:
        return self.of.kernel_dtype(*arrays[self.dy_count : self.dy_count + len(self.wanted)])

    def run(self, on: Arithmetic, inputs: Arrays) -> Arrays:
        dys, rest = self.of.operands(inputs[: self.dy_count]), inputs[self.dy_count :]
        count = len(self.wanted)
        saved = Saved(rest[:count], rest[count:], self.wanted)
        grads = call_kernel(self.of, "backward", on, dys if self.of.fans_out else dys[0], saved)
        grads = grads if isinstance(grads, tuple) else (grads,)
        return (*grads, *[None] * (count - len(grads)))
