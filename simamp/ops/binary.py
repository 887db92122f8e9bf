"""Elementwise functions of several tensors, with broadcasting."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import BOOL, FLOAT32, FLOAT64, FLOATS, HALVES, Array, DType
from simamp.device import Arithmetic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Arrays, Op, Promotion, Saved, Shaped, Spec
from simamp.ops.shapes import Plain, broadcast, differ, same_dtype, unbroadcast
from simamp.ops.unary import Partial, Scale, integer_power

Formula = Callable[[Arithmetic, Array, Array], Array]

_LIKE_NUMBERS = Promotion.FLOATS | Promotion.SCALARS


def binary(
    op_name: str,
    formula: Formula,
    *partials: Partial,
    phi: str = "",
    promotes: Promotion = _LIKE_NUMBERS,
    dtype: DType | None = None,
) -> Op:
    """An op without attributes, from its formula and its gradient by each input, if it has any."""

    class Binary(Plain):
        name = op_name
        phi_name = phi
        differentiable = len(partials)
        promotion = promotes

        def infer(self, a: Shaped, b: Shaped) -> Spec:
            if not (Promotion.IN_KERNEL in promotes and a.dtype == FLOAT32 and b.dtype in HALVES):
                same_dtype(self, a, b)
            return Spec(broadcast(self, a.shape, b.shape), dtype or a.dtype)

        def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
            return formula(on, a, b)

        def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
            return tuple(
                reduced(on, partial(on, dy, saved), dy, saved.shape(index))
                if saved.wanted[index]
                else None
                for index, partial in enumerate(partials)
            )

        def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array:
            pairs = zip(partials, tangents, strict=False)
            return reduce(np.add, (rate(on, t, saved) for rate, t in pairs if t is not None))

    return Binary()


def _exact(function: Callable[[Array, Array], Array]) -> Formula:
    """A formula that is the same on every device."""
    return lambda on, a, b: function(a, b)


def reduced(on: Arithmetic, gradient: Array, dy: Array, shape: tuple[int, ...]) -> Array:
    """Paddle stores the gradient at the broadcast shape, so it is rounded before it is summed."""
    if gradient.shape == shape:
        return gradient
    return unbroadcast(on, gradient if gradient is dy else on.round(gradient), shape)


def _divide(a: Array, b: Array) -> Array:
    return (
        a / b
        if a.dtype in FLOATS
        else _floor_divide(np.abs(a), np.abs(b)) * np.sign(a) * np.sign(b)
    )


def _divisor(b: Array) -> Array:
    if b.dtype not in FLOATS and not np.all(b):
        raise ValueError("(InvalidArgument) Integer division by zero encountered.")
    return b


def _floor_divide(a: Array, b: Array) -> Array:
    return np.floor_divide(a, _divisor(b))


def _power(on: Arithmetic, a: Array, b: Array) -> Array:
    return on.power(a, b) if a.dtype in FLOATS else integer_power(a, b)


def _power_by_base(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    a, b = saved.x, saved.input(1)
    return np.where(b == 0, 0, dy * b * on.power(a, b - 1))


def _power_by_exponent(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    a, b = saved.x, saved.input(1)
    return np.where((a == 0) & (b >= 0), 0, dy * on.log(a) * on.power(a, b))


def _share_of_winner(wins: Callable[[Array, Array], Array]) -> Partial:
    """The gradient goes to the chosen input, and is halved between equal ones."""

    def partial(on: Arithmetic, dy: Array, saved: Saved) -> Array:
        a, b = saved.x, saved.input(1)
        return np.where(a == b, dy / 2, dy * wins(a, b))

    return partial


def _relation(name: str, function: np.ufunc, promotes: Promotion = _LIKE_NUMBERS) -> Op:
    return binary(name, _exact(function), promotes=promotes, dtype=BOOL)


ADD = binary(
    "elementwise_add",
    _exact(np.add),
    lambda on, dy, s: dy,
    lambda on, dy, s: dy,
    phi="add",
    promotes=_LIKE_NUMBERS | Promotion.IN_KERNEL,
)
SUBTRACT = binary(
    "elementwise_sub",
    _exact(np.subtract),
    lambda on, dy, s: dy,
    lambda on, dy, s: -dy,
    phi="subtract",
)
MULTIPLY = binary(
    "elementwise_mul",
    _exact(np.multiply),
    lambda on, dy, s: dy * s.input(1),
    lambda on, dy, s: dy * s.x,
    phi="multiply",
)
DIVIDE = binary(
    "elementwise_div",
    _exact(_divide),
    lambda on, dy, s: dy / s.input(1),
    lambda on, dy, s: -dy * on.round(s.y / s.input(1)),
    phi="divide",
    promotes=_LIKE_NUMBERS | Promotion.INTEGERS,
)
POWER = binary("elementwise_pow", _power, _power_by_base, _power_by_exponent)
MAXIMUM = binary(
    "elementwise_max",
    _exact(extrema.maximum),
    _share_of_winner(np.greater),
    _share_of_winner(np.less),
    phi="maximum",
    promotes=Promotion.FLOATS,
)
MINIMUM = binary(
    "elementwise_min",
    _exact(extrema.minimum),
    _share_of_winner(np.less),
    _share_of_winner(np.greater),
    phi="minimum",
    promotes=Promotion.FLOATS,
)
FLOOR_DIVIDE = binary("elementwise_floordiv", _exact(_floor_divide), phi="floor_divide")
REMAINDER = binary(
    "elementwise_mod",
    lambda on, a, b: np.remainder(a, _divisor(b)),
    lambda on, dy, s: dy,
    lambda on, dy, s: -dy * np.floor(s.x / s.input(1)),
    phi="remainder",
)

EQUAL = _relation("equal", np.equal)
NOT_EQUAL = _relation("not_equal", np.not_equal)
LESS = _relation("less_than", np.less)
LESS_EQUAL = _relation("less_equal", np.less_equal)
GREATER = _relation("greater_than", np.greater)
GREATER_EQUAL = _relation("greater_equal", np.greater_equal)
LOGICAL_AND = _relation("logical_and", np.logical_and, Promotion.FLOATS)
LOGICAL_OR = _relation("logical_or", np.logical_or, Promotion.FLOATS)
LOGICAL_XOR = _relation("logical_xor", np.logical_xor, Promotion.FLOATS)
BITWISE_AND = binary("bitwise_and", _exact(np.bitwise_and), promotes=Promotion.NONE)
BITWISE_OR = binary("bitwise_or", _exact(np.bitwise_or), promotes=Promotion.NONE)
BITWISE_XOR = binary("bitwise_xor", _exact(np.bitwise_xor), promotes=Promotion.NONE)


class IsClose(Op):
    name = "isclose"
    exact_on_integers = True
    rtol: float
    atol: float
    equal_nan: bool

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        if len(a.shape) != len(b.shape) or any(map(differ, a.shape, b.shape)):
            shapes = f"{list(a.shape)} and {list(b.shape)}"
            paddle_rejects(RuntimeError(f"(PreconditionNotMet) isclose: {shapes} are not equal."))
        return Spec(broadcast(self, a.shape, b.shape), BOOL)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        close = (a == b) | ((np.abs(a - b) <= self.atol + self.rtol * np.abs(b)) & np.isfinite(b))
        return close | (np.isnan(a) & np.isnan(b)) if self.equal_nan else close


class AllClose(IsClose):
    name = "allclose"

    @property
    def kernel_name(self) -> str:
        """It was first composed of `isclose`, and runs wherever that does."""
        return IsClose.name

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        return super().infer(a, b)._replace(shape=())

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        return np.asarray(super().forward(on, a, b).all())


class EqualAll(Op):
    name = "equal_all"
    promotion = _LIKE_NUMBERS

    @property
    def kernel_name(self) -> str:
        """It was first composed of `equal`, and runs wherever that does."""
        return EQUAL.name

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        return Spec((), BOOL)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        return np.asarray(np.array_equal(a, b))


class Where(Op):
    """`a` where the condition, which comes last, holds, and `b` elsewhere."""

    name = "where"
    differentiable = 2
    promotion = Promotion.FLOATS

    def infer(self, a: Shaped, b: Shaped, condition: Shaped) -> Spec:
        same_dtype(self, a, b)
        if condition.dtype != BOOL:
            raise self.invalid(f"the condition must be bool, not {condition.dtype}.")
        return Spec(broadcast(self, a.shape, b.shape, condition.shape), a.dtype)

    def forward(self, on: Arithmetic, a: Array, b: Array, condition: Array) -> Array:
        return np.where(condition, a, b)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        condition = saved.input(2)
        return (
            unbroadcast(on, np.where(condition, dy, 0), saved.shape(0)),
            unbroadcast(on, np.where(condition, 0, dy), saved.shape(1)),
        )


class MaskedFill(Where):
    name = "masked_fill"
    promotion = Promotion.NONE


class Lerp(Op):
    """From `a` to `b`, by the weight. A float64 weight is rounded to their dtype."""

    name = "lerp"
    differentiable = 2

    def infer(self, a: Shaped, b: Shaped, weight: Shaped) -> Spec:
        same_dtype(self, a, b, a if weight.dtype == FLOAT64 else weight)
        return Spec(broadcast(self, a.shape, b.shape, weight.shape), a.dtype)

    def forward(self, on: Arithmetic, a: Array, b: Array, weight: Array) -> Array:
        return a + on.round(weight.astype(a.dtype)) * (b - a)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        weight = on.round(saved.input(2).astype(dy.dtype))
        return (
            unbroadcast(on, dy * (1 - weight), saved.shape(0)),
            unbroadcast(on, dy * weight, saved.shape(1)),
        )


class AddN(Op):
    name = "sum"
    phi_name = "add_n"
    counted = False
    gradient_counted_as = Scale

    def infer(self, first: Shaped, *others: Shaped) -> Spec:
        same_dtype(self, first, *others)
        shapes = [term.shape for term in (first, *others)]
        shape = max(shapes, key=len)
        is_single = all(size == 1 for size in shape)  # Then a 0-D term may join the others.
        if any(other != shape and (other or not is_single) for other in shapes):
            raise self.invalid("all the inputs of add_n must have one shape.")
        return Spec(shape, first.dtype)

    def forward(self, on: Arithmetic, *terms: Array) -> Array:
        if on.device.hardware.sums.add_n == "tensor-dtype":
            return reduce(lambda total, term: on.round(total + term), terms)
        return reduce(np.add, terms)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, ...]:
        return tuple(dy.reshape(saved.shape(i)) for i in range(len(saved.inputs)))
