"""Elementwise functions of several tensors, with broadcasting."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from simamp.arithmetic import elementary, extrema
from simamp.arithmetic.formats import BOOL, FLOAT32, FLOATS, HALVES, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.shapes import Plain, broadcast, same_dtype, unbroadcast
from simamp.ops.unary import Rounding, integer_power

Partial = Callable[[Rounding, Array, Saved], Array]


def binary(
    op_name: str,
    function: Callable[[Array, Array], Array],
    *partials: Partial,
    dtype: DType | None = None,
) -> Op:
    """An op without attributes, from its function and its gradient by each input, if it has any."""

    class Binary(Plain):
        name = op_name
        differentiable = len(partials)

        def infer(self, a: Shaped, b: Shaped) -> Spec:
            # The one kernel that takes mixed dtypes: it widens the second input itself.
            if not (op_name == "elementwise_add" and a.dtype == FLOAT32 and b.dtype in HALVES):
                same_dtype(self, a, b)
            return Spec(broadcast(self, a.shape, b.shape), dtype or a.dtype)

        def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
            return function(a, b)

        def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
            return tuple(
                _reduced(on, partial(on.round, dy, saved), dy, saved.shape(index))
                if saved.wanted[index]
                else None
                for index, partial in enumerate(partials)
            )

    return Binary()


def _reduced(on: Arithmetic, gradient: Array, dy: Array, shape: tuple[int, ...]) -> Array:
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


def _floor_divide(a: Array, b: Array) -> Array:
    if a.dtype not in FLOATS and not np.all(b):
        raise ValueError("(InvalidArgument) Integer division by zero encountered.")
    return np.floor_divide(a, b)


def _power(a: Array, b: Array) -> Array:
    return elementary.power(a, b) if a.dtype in FLOATS else integer_power(a, b)


def _power_by_base(R: Rounding, dy: Array, saved: Saved) -> Array:
    a, b = saved.x, saved.input(1)
    return np.where(b == 0, 0, dy * b * elementary.power(a, b - 1))


def _power_by_exponent(R: Rounding, dy: Array, saved: Saved) -> Array:
    a, b = saved.x, saved.input(1)
    return np.where((a == 0) & (b >= 0), 0, dy * elementary.log(a) * elementary.power(a, b))


def _share_of_winner(wins: Callable[[Array, Array], Array]) -> Partial:
    """The gradient goes to the chosen input, and is halved between equal ones."""

    def partial(R: Rounding, dy: Array, saved: Saved) -> Array:
        a, b = saved.x, saved.input(1)
        return np.where(a == b, dy / 2, dy * wins(a, b))

    return partial


ADD = binary("elementwise_add", np.add, lambda R, dy, s: dy, lambda R, dy, s: dy)
SUBTRACT = binary("elementwise_sub", np.subtract, lambda R, dy, s: dy, lambda R, dy, s: -dy)
MULTIPLY = binary(
    "elementwise_mul", np.multiply, lambda R, dy, s: dy * s.input(1), lambda R, dy, s: dy * s.x
)
DIVIDE = binary(
    "elementwise_div",
    _divide,
    lambda R, dy, s: dy / s.input(1),
    lambda R, dy, s: -dy * R(s.y / s.input(1)),
)
POWER = binary("elementwise_pow", _power, _power_by_base, _power_by_exponent)
MAXIMUM = binary(
    "elementwise_max", extrema.maximum, _share_of_winner(np.greater), _share_of_winner(np.less)
)
MINIMUM = binary(
    "elementwise_min", extrema.minimum, _share_of_winner(np.less), _share_of_winner(np.greater)
)
FLOOR_DIVIDE = binary("elementwise_floordiv", _floor_divide)
REMAINDER = binary(
    "elementwise_mod",
    np.remainder,
    lambda R, dy, s: dy,
    lambda R, dy, s: -dy * np.floor(s.x / s.input(1)),
)

EQUAL = binary("equal", np.equal, dtype=BOOL)
NOT_EQUAL = binary("not_equal", np.not_equal, dtype=BOOL)
LESS = binary("less_than", np.less, dtype=BOOL)
LESS_EQUAL = binary("less_equal", np.less_equal, dtype=BOOL)
GREATER = binary("greater_than", np.greater, dtype=BOOL)
GREATER_EQUAL = binary("greater_equal", np.greater_equal, dtype=BOOL)
LOGICAL_AND = binary("logical_and", np.logical_and, dtype=BOOL)
LOGICAL_OR = binary("logical_or", np.logical_or, dtype=BOOL)
LOGICAL_XOR = binary("logical_xor", np.logical_xor, dtype=BOOL)
BITWISE_AND = binary("bitwise_and", np.bitwise_and)
BITWISE_OR = binary("bitwise_or", np.bitwise_or)
BITWISE_XOR = binary("bitwise_xor", np.bitwise_xor)


class IsClose(Op):
    name = "isclose"
    rtol: float
    atol: float
    equal_nan: bool

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        return Spec(broadcast(self, a.shape, b.shape), BOOL)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        close = (a == b) | ((np.abs(a - b) <= self.atol + self.rtol * np.abs(b)) & np.isfinite(b))
        return close | (np.isnan(a) & np.isnan(b)) if self.equal_nan else close


class Where(Op):
    """`a` where the condition, which comes last, holds, and `b` elsewhere."""

    name = "where"
    differentiable = 2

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


class AddN(Op):
    name = "sum"

    def infer(self, first: Shaped, *others: Shaped) -> Spec:
        same_dtype(self, first, *others)
        if any(other.shape != first.shape for other in others):
            raise self.invalid("all the inputs of add_n must have one shape.")
        return Spec(first.shape, first.dtype)

    def forward(self, on: Arithmetic, *terms: Array) -> Array:
        if on.device.hardware.sums.add_n == "tensor-dtype":
            return reduce(lambda total, term: on.round(total + term), terms)
        return reduce(np.add, terms)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, ...]:
        return (dy,) * len(saved.inputs)
