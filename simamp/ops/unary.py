"""Elementwise functions of one tensor. They round where Paddle's kernel works in the half type."""

import math
from collections.abc import Callable

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import BOOL, FLOAT32, FLOATS, Array
from simamp.device import Arithmetic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Arrays, Op, Saved, Shaped, Spec
from simamp.ops.shapes import Elementwise, Plain, elementwise_tangent

Formula = Callable[[Arithmetic, Array], Array]
#: From the result's gradient to that of one input.
Partial = Callable[[Arithmetic, Array, Saved], Array]


def unary(
    op_name: str,
    formula: Formula,
    gradient: Partial,
    *,
    phi: str = "",
    keeps_integers: bool = False,
    gradient_as: type[Op] | None = None,
) -> Op:
    """An op without attributes. Integers become float32, unless it keeps them."""

    class Unary(Plain):
        name = op_name
        phi_name = phi
        gradient_counted_as = gradient_as

        def infer(self, x: Shaped) -> Spec:
            return Spec(x.shape, x.dtype if keeps_integers or x.dtype in FLOATS else FLOAT32)

        def forward(self, on: Arithmetic, x: Array) -> Array:
            return formula(on, x if keeps_integers or x.dtype in FLOATS else x.astype(FLOAT32))

        def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
            return gradient(on, dy, saved)

        def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array | None:
            return elementwise_tangent(self, on, tangents, saved)

    return Unary()


def predicate(op_name: str, function: Callable[[Array], Array]) -> Op:
    class Predicate(Plain):
        name = op_name

        def infer(self, x: Shaped) -> Spec:
            return Spec(x.shape, BOOL)

        def forward(self, on: Arithmetic, x: Array) -> Array:
            return function(x)

    return Predicate()


def _sign(x: Array) -> Array:
    return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)


def _sign_or_nan(on: Arithmetic, x: Array) -> Array:
    keeps_nan = on.device.paddle.backend.sign_keeps_nan and x.dtype in FLOATS
    return np.where(np.isnan(x), x, _sign(x)) if keeps_nan else _sign(x)


def _flat(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return np.zeros_like(dy)


def _stepwise(op_name: str, function: Callable[[Array], Array]) -> Op:
    def formula(on: Arithmetic, x: Array) -> Array:
        return function(x) if x.dtype in FLOATS else x

    return unary(op_name, formula, _flat, keeps_integers=True)


def _scalar(on: Arithmetic, value: float) -> Array:
    """A Python number as the device's kernels take it."""
    if on.dtype.kind == "u" and value < 0:  # It wraps around, as in C.
        value = int(value) % 2 ** (8 * on.dtype.itemsize)
    constant = on.constant(value)
    return on.round(constant) if on.variants.scalars == "tensor-dtype" else constant


class Scale(Elementwise):
    name = "scale"
    scale: float = 1.0
    bias: float = 0.0
    bias_after_scale: bool = True

    def forward(self, on: Arithmetic, x: Array) -> Array:
        scale, bias = _scalar(on, self.scale), _scalar(on, self.bias)
        first = scale * x if self.bias_after_scale else x + bias
        if on.variants.scalars == "tensor-dtype":
            first = on.round(first)
        return first + bias if self.bias_after_scale else scale * first

    def reverse(self, x: Shaped) -> Op:
        return Scale(self.scale)


class Increment(Scale):
    name = "increment"

    def infer(self, x: Shaped, *others: Shaped) -> Spec:
        if math.prod(x.shape) != 1:
            paddle_rejects(self.invalid("The number of elements in Input(X) should be 1."))
        return super().infer(x)


class DivScale(Elementwise):
    name = "div_scale"
    replaces = (Scale,)
    divisor: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        divisor = _scalar(on, self.divisor)
        return x / divisor if on.variants.scalars == "tensor-dtype" else x * (1 / divisor)

    def reverse(self, x: Shaped) -> Op:
        return self


class Pow(Elementwise):
    name = "pow"
    exponent: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if x.dtype not in FLOATS:
            return integer_power(x, np.asarray(int(self.exponent)))
        return on.power(x, _scalar(on, self.exponent))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        if self.exponent == 0:
            return np.zeros_like(dy)
        exponent = _scalar(on, self.exponent)
        return dy * on.round(exponent * on.power(saved.x, exponent - 1))


def integer_power(x: Array, exponent: Array) -> Array:
    """A negative power is cut toward zero, where numpy would raise."""
    return np.where((exponent < 0) & (np.abs(x) != 1), 0, np.power(x, np.abs(exponent)))


class Round(Elementwise):
    """Ties go to the even neighbour."""

    name = "round"
    decimals: int = 0

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if x.dtype not in FLOATS:
            return x
        if not self.decimals:
            return np.rint(x)
        power = on.constant(float(10 ** abs(self.decimals)))
        return np.rint(x * power) / power if self.decimals > 0 else np.rint(x / power) * power

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.zeros_like(dy)


class Clip(Elementwise):
    name = "clip"
    low: float
    high: float

    def infer(self, x: Shaped, *others: Shaped) -> Spec:
        if self.low > self.high:
            raise self.invalid(
                f"max ({self.high}) should be greater than or equal to min ({self.low})."
            )
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        low, high = self._bounds(on)
        return extrema.minimum(extrema.maximum(x, low), high)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        (low, high), x = self._bounds(on), saved.x
        return np.where((x >= low) & (x <= high), dy, 0)

    def _bounds(self, on: Arithmetic) -> tuple[Array, Array]:
        return on.round(on.constant(self.low)), on.round(on.constant(self.high))


EXP = unary("exp", Arithmetic.exp, lambda on, dy, s: dy * s.y)
EXPM1 = unary("expm1", Arithmetic.expm1, lambda on, dy, s: on.round(dy * s.y) + dy)
LOG = unary("log", Arithmetic.log, lambda on, dy, s: dy / s.x)
LOG1P = unary("log1p", Arithmetic.log1p, lambda on, dy, s: dy / on.round(1 + s.x))
LOG2 = unary("log2", Arithmetic.log2, lambda on, dy, s: dy / on.round(s.x * 0.6931471805599453))
LOG10 = unary("log10", Arithmetic.log10, lambda on, dy, s: dy / on.round(s.x * 2.302585092994046))
SQRT = unary("sqrt", Arithmetic.sqrt, lambda on, dy, s: dy / on.round(2 * s.y))
RSQRT = unary("rsqrt", Arithmetic.rsqrt, lambda on, dy, s: -0.5 * dy * s.y * s.y * s.y)
RECIPROCAL = unary("reciprocal", lambda on, x: 1 / x, lambda on, dy, s: on.round(-dy * s.y) * s.y)
SIN = unary("sin", Arithmetic.sin, lambda on, dy, s: dy * on.cos(s.x))
COS = unary("cos", Arithmetic.cos, lambda on, dy, s: -dy * on.sin(s.x))
ACOS = unary("acos", Arithmetic.acos, lambda on, dy, s: -dy / on.sqrt(1 - s.x * s.x))
TANH = unary("tanh", Arithmetic.tanh, lambda on, dy, s: dy * on.round(1 - on.round(s.y * s.y)))
ERF = unary(
    "erf",
    Arithmetic.erf,
    lambda on, dy, s: dy * (2 / math.sqrt(math.pi)) * on.exp(-(s.x * s.x)),
)
SQUARE = unary(
    "square",
    lambda on, x: np.square(x),
    lambda on, dy, s: on.round(2 * dy) * s.x,
    keeps_integers=True,
)
ABS = unary("abs", lambda on, x: np.abs(x), lambda on, dy, s: dy * _sign(s.x), keeps_integers=True)
SIGN = unary("sign", _sign_or_nan, _flat, keeps_integers=True, gradient_as=Scale)
FLOOR = _stepwise("floor", np.floor)
CEIL = _stepwise("ceil", np.ceil)
TRUNC = _stepwise("trunc", np.trunc)

IS_NAN = predicate("isnan_v2", np.isnan)
IS_INF = predicate("isinf_v2", np.isinf)
IS_FINITE = predicate("isfinite_v2", np.isfinite)
LOGICAL_NOT = predicate("logical_not", np.logical_not)
BITWISE_NOT = unary(
    "bitwise_not", lambda on, x: np.invert(x), lambda on, dy, s: dy, keeps_integers=True
)
