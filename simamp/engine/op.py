"""What an op declares: its names, its traits, its shape rule, its formula and its gradient."""

from collections.abc import Sequence
from enum import Enum, Flag, auto
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from simamp.arithmetic.formats import FLOATS, Array, DType
from simamp.arithmetic.promotion import promoting
from simamp.arithmetic.rounding import widen
from simamp.device import Arithmetic, Device
from simamp.device.kernels import known_ops
from simamp.engine.duals import Dual, DualArithmetic, Opaque, level_of, split
from simamp.engine.families import call_kernel
from simamp.engine.registry import OPS, Names, register
from simamp.errors import UnsupportedError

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
    #: The view rests on strides, which `FLAGS_use_stride_kernel` can turn off.
    is_strided: ClassVar[bool] = True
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
    def is_linear(self) -> bool:
        """In all the inputs that have a gradient together, but for constants such as padding."""
        return self.moves_data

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

    def advance(self, *inputs: Any, **_: Any) -> int:
        """How far an op with a `stream` moves the offset of a card's generator."""
        return 4

    def multiplications(self, result: Shaped, *inputs: Any, **_: Any) -> int:
        """How many it makes, if it is a product of matrices or a convolution."""
        return 0

    def forward(self, *on_and_inputs: Any, **_: Any) -> Any:
        """The formula: takes the device's `Arithmetic` and arrays, and gives arrays.

        It runs unless the device's kernel family has a kernel of its own. So does `backward`.
        """
        raise NotImplementedError

    def backward(self, on: Arithmetic, dy: Any, saved: Saved) -> Any:
        """The gradient kernel: from the first output's gradient to those of the leading inputs."""
        raise UnsupportedError(f"simamp lacks the gradient of {self.label}.")

    def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Any:
        """How the result changes as the inputs change by `tangents`, for gradients of gradients.

        With None, that is worked out from `forward`. An op whose `forward` has a kink or a tie
        overrides this, so as to take the same side as its `backward`.
        """
        if not self.is_linear:
            return None
        varied = saved.inputs[: self.differentiable]
        still = [np.zeros(x.shape, x.dtype) if _holds_floats(x) else x for x in varied]
        still += saved.inputs[len(varied) :]
        moved = [x if t is None else t for x, t in zip(still, tangents, strict=True)]
        pairs = zip(_many(self.forward(on, *moved)), _many(self.forward(on, *still)), strict=True)
        # What is there with no input, such as padding, does not change.
        return tuple([y if y is None else np.where(fixed == 0, y, 0) for y, fixed in pairs])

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
    fans_out = True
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
        return _padded(grads, count)

    def forward(self, on: Arithmetic, *arrays: Any) -> Arrays:
        """The same as `run` but on duals, for derivatives beyond the second."""
        dys, inputs, outputs = self._parts(arrays)
        outputs = _pushed(self.of, on, inputs, outputs)
        return _pulled(self.of, on, dys, Saved(inputs, outputs, self.wanted))

    def backward(self, on: Arithmetic, dy: Arrays, saved: Saved) -> Arrays:
        """The gradient of a gradient, from the op's own two formulas.

        Second derivatives are symmetric. So let the op's inputs move along `dy`: the rate at which
        its result changes is the gradient by its dy, and that of its gradient the one by them.
        """
        arrays: list[Any] = [x if x is None else promoting(widen(x)) for x in saved.inputs]
        dys, inputs, outputs = self._parts(arrays)
        on, level = DualArithmetic(*on), level_of(arrays) + 1
        moving = [x if t is None else Dual(x, t, level) for x, t in zip(inputs, dy, strict=True)]
        wanted = self._parts(saved.wanted)[1]
        try:
            outputs = _pushed(self.of, on, moving, outputs)
            grads = _pulled(self.of, on, dys, Saved(moving, outputs, wanted)) if any(wanted) else ()
        except Opaque:
            raise UnsupportedError(f"simamp lacks the gradient of {self.label}.") from None
        rates = _padded(
            tuple(split(y, level)[1] for y in (*outputs[: len(dys)], *grads)), len(arrays)
        )
        return tuple(
            np.zeros(x.shape, x.dtype) if rate is None and is_wanted else rate
            for rate, x, is_wanted in zip(rates, arrays, saved.wanted, strict=True)
        )

    def _parts(self, items: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
        """Those for dy, for the op's inputs and for its outputs."""
        first, last = self.dy_count, self.dy_count + len(self.wanted)
        return tuple(items[:first]), tuple(items[first:last]), tuple(items[last:])


def forward_op(op: Op) -> Op:
    """The op itself, or the one of which it is a gradient of any order."""
    while isinstance(op, Gradient):
        op = op.of
    return op


def _holds_floats(x: Shaped | None) -> bool:
    return x is not None and x.dtype in FLOATS


def _many(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _padded(results: Any, count: int) -> tuple[Any, ...]:
    return (*_many(results), *[None] * (count - len(_many(results))))


def _pushed(op: Op, on: Arithmetic, inputs: Sequence[Any], known: Arrays) -> tuple[Any, ...]:
    """The op's outputs for inputs that may be duals. `known` are those for plain inputs."""
    if not (level := level_of(inputs)):
        return known
    values, tangents = zip(*(split(x, level) for x in inputs), strict=True)
    outputs = _pushed(op, on, values, known)
    rates = op.tangent(on, tangents, Saved(values, outputs, tuple(t is not None for t in tangents)))
    if rates is None:
        return _many(op.forward(on, *inputs))
    pairs = zip(outputs, _padded(rates, len(outputs)), strict=True)
    return tuple(y if t is None or y.dtype not in FLOATS else Dual(y, t, level) for y, t in pairs)


def _pulled(op: Op, on: Arithmetic, dys: Sequence[Any], saved: Saved) -> tuple[Any, ...]:
    """The op's gradients. They are linear in dy, so its formula never has to take a dual there."""
    if not (level := level_of(dys)):
        grads = op.backward(on, tuple(dys) if op.fans_out else dys[0], saved)
        pairs = zip(_padded(grads, len(saved.wanted)), saved.wanted, strict=True)
        return tuple(grad if is_wanted else None for grad, is_wanted in pairs)
    values, tangents = zip(*(split(dy, level) for dy in dys), strict=True)
    e = Dual(on.constant(0), on.constant(1), level)
    parts = zip(_pulled(op, on, values, saved), _pulled(op, on, tangents, saved), strict=True)
    return tuple(value if rate is None else value + e * rate for value, rate in parts)
