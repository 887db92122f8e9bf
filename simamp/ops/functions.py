"""The rarer elementwise functions: trigonometric, hyperbolic and special ones, signs and shifts."""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import FLOAT32, FLOAT64, FLOATS, Array, bits
from simamp.device import Arithmetic
from simamp.engine.op import Op, Promotion, Saved, Shaped, Spec
from simamp.ops.binary import DIVIDE, binary
from simamp.ops.shapes import Elementwise, broadcast, holds_floats, same_dtype, unbroadcast
from simamp.ops.unary import unary

TAN = unary("tan", Arithmetic.tan, lambda on, dy, s: dy / np.square(on.cos(s.x)))
ASIN = unary("asin", Arithmetic.asin, lambda on, dy, s: dy / on.sqrt(1 - s.x * s.x))
ATAN = unary("atan", Arithmetic.atan, lambda on, dy, s: dy / on.round(1 + on.round(s.x * s.x)))
SINH = unary("sinh", Arithmetic.sinh, lambda on, dy, s: dy * on.cosh(s.x))
COSH = unary("cosh", Arithmetic.cosh, lambda on, dy, s: dy * on.sinh(s.x))
ASINH = unary("asinh", Arithmetic.asinh, lambda on, dy, s: dy / on.sqrt(s.x * s.x + 1))
ACOSH = unary("acosh", Arithmetic.acosh, lambda on, dy, s: dy / on.sqrt(s.x * s.x - 1))
ATANH = unary("atanh", Arithmetic.atanh, lambda on, dy, s: dy / (1 - s.x * s.x))
ERFINV = unary(
    "erfinv",
    Arithmetic.erfinv,
    lambda on, dy, s: on.round(math.sqrt(math.pi) / 2 * dy) * on.exp(on.round(s.y * s.y)),
)
LGAMMA = unary("lgamma", Arithmetic.log_gamma, lambda on, dy, s: dy * on.polygamma(0, s.x))
GAMMALN = unary("gammaln", Arithmetic.log_gamma, lambda on, dy, s: dy * on.polygamma(0, s.x))
DIGAMMA = unary(
    "digamma", lambda on, x: on.polygamma(0, x), lambda on, dy, s: dy * on.polygamma(1, s.x)
)
ANGLE = unary(
    "angle",
    lambda on, x: np.where(x < 0, math.pi, np.where(np.isnan(x), x, 0)),
    lambda on, dy, s: np.zeros_like(dy),
)


def _bessel(name: str, order: int, *, scaled: bool) -> Op:
    def gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x, y = saved.x, saved.y
        slope = on.bessel_i(1 - order, x, scaled=scaled)
        if order:
            slope = np.where(x == 0, 0.5, slope - y / x)
        return dy * (slope - np.sign(x) * y if scaled else slope)

    return unary(name, lambda on, x: on.bessel_i(order, x, scaled=scaled), gradient)


I0, I0E = _bessel("i0", 0, scaled=False), _bessel("i0e", 0, scaled=True)
I1, I1E = _bessel("i1", 1, scaled=False), _bessel("i1e", 1, scaled=True)


class Conj(Elementwise):
    """A real number is its own conjugate."""

    name = "conj"

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x

    def reverse(self, x: Shaped) -> Op:
        return self


def as_floats(x: Array) -> Array:
    return x if x.dtype in FLOATS else x.astype(FLOAT32)


class Floating(Op):
    """An elementwise op in which integers become float32."""

    def infer(self, x: Shaped) -> Spec:
        return Spec(x.shape, x.dtype if x.dtype in FLOATS else FLOAT32)


class Polygamma(Floating):
    name = "polygamma"
    n: int

    def infer(self, x: Shaped) -> Spec:
        if self.n < 0:
            raise self.invalid(f"n must not be negative, but is {self.n}.")
        return super().infer(x)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return on.polygamma(self.n, as_floats(x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return dy * on.polygamma(self.n + 1, saved.x)


class Logit(Floating):
    name = "logit"
    #: Unless it is 0, the input is first clipped to [eps, 1 - eps].
    eps: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        x = as_floats(x)
        if self.eps:
            eps = np.full_like(x, self.eps)
            x = extrema.maximum(extrema.minimum(x, 1 - eps), eps)
        return on.log(x / (1 - x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x, eps = saved.x, on.constant(self.eps)
        return np.where((x < eps) | (x > 1 - eps), 0 if eps else np.nan, dy / (x * (1 - x)))


class Pairwise(Op):
    """Of two inputs of one dtype, which broadcast."""

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        return Spec(broadcast(self, a.shape, b.shape), a.dtype)


class Atan2(Pairwise):
    """Integers become float64."""

    name = "atan2"
    promotion = Promotion.FLOATS

    def infer(self, y: Shaped, x: Shaped) -> Spec:
        return Spec(super().infer(y, x).shape, y.dtype if y.dtype in FLOATS else FLOAT64)

    def forward(self, on: Arithmetic, y: Array, x: Array) -> Array:
        if y.dtype in FLOATS:
            return on.atan2(y, x)
        return on.atan2(y.astype(FLOAT32), x.astype(FLOAT32)).astype(FLOAT64)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        y, x = saved.x, saved.input(1)
        radius = y * y + x * x
        return (
            unbroadcast(on, on.round(dy * x / radius), y.shape),
            unbroadcast(on, on.round(-dy * y / radius), x.shape),
        )


class UpperGamma(Pairwise):
    """As in Paddle, only the second input has a gradient."""

    name = "gammaincc"

    def infer(self, a: Shaped, x: Shaped) -> Spec:
        holds_floats(self, a)
        return super().infer(a, x)

    def forward(self, on: Arithmetic, a: Array, x: Array) -> Array:
        return on.upper_gamma(a, x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        a, x = saved.x, saved.input(1)
        density = on.exp((a - 1) * on.log(x) - x - on.log_gamma(a))
        return np.zeros_like(a), unbroadcast(on, -dy * density, x.shape)


class Shift(Pairwise):
    """A count that is negative, or as large as the width, shifts every bit out."""

    differentiable = 0
    leftward: ClassVar[bool]
    #: A shift to the right repeats the sign bit.
    is_arithmetic: bool

    def infer(self, x: Shaped, count: Shaped) -> Spec:
        if x.dtype.kind not in "iu":
            raise self.invalid(f"the inputs must hold integers, not {x.dtype}.")
        return super().infer(x, count)

    def forward(self, on: Arithmetic, x: Array, count: Array) -> Array:
        source = x if self.is_arithmetic else bits(x)
        count = np.where(count < 0, 8 * x.itemsize, count).astype(source.dtype)
        source, count = np.broadcast_arrays(source, count)
        return (source << count if self.leftward else source >> count).astype(x.dtype)


class LeftShift(Shift):
    name = "bitwise_left_shift"
    leftward = True


class RightShift(Shift):
    name = "bitwise_right_shift"
    leftward = False


def _ignoring_nan(
    name: str,
    extreme: Callable[[Array, Array], Array],
    first_wins: Callable[[Array, Array], Array],
) -> Op:
    def is_first(saved: Saved) -> Array:
        return first_wins(saved.x, saved.input(1)) | np.isnan(saved.input(1))

    return binary(
        f"elementwise_{name}",
        lambda on, a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, extreme(a, b))),
        lambda on, dy, s: dy * is_first(s),
        lambda on, dy, s: dy * ~is_first(s),
        phi=name,
        promotes=Promotion.FLOATS,
    )


def _copysign(on: Arithmetic, a: Array, b: Array) -> Array:
    if a.dtype in FLOATS:
        # The sign of a NaN depends on the machine that made it.
        return np.where(np.signbit(b) & ~np.isnan(b), -np.abs(a), np.abs(a))
    return np.where(b < 0, -np.abs(a), np.abs(a)) if a.dtype.kind == "i" else a


def _trunc_divide(on: Arithmetic, a: Array, b: Array) -> Array:
    quotient: Array = DIVIDE.forward(on, a, b)
    return np.trunc(quotient) if a.dtype in FLOATS else quotient


def _next_after(on: Arithmetic, a: Array, b: Array) -> Array:
    """One step in the kernel's own dtype."""
    stepped = np.nextafter(on.cast(a, on.dtype), on.cast(b, on.dtype))
    return np.where(a == b, b, stepped.astype(a.dtype))


FMAX = _ignoring_nan("fmax", extrema.maximum, np.greater_equal)
FMIN = _ignoring_nan("fmin", extrema.minimum, np.less_equal)
COPYSIGN = binary(
    "copysign",
    _copysign,
    lambda on, dy, s: np.where(s.x == 0, 0, dy * (s.y / s.x)),
    lambda on, dy, s: np.zeros_like(dy),
    promotes=Promotion.FLOATS,
)
HEAVISIDE = binary(
    "elementwise_heaviside",
    lambda on, a, b: np.where(a == 0, b, (a > 0).astype(a.dtype)),
    lambda on, dy, s: np.zeros_like(dy),
    lambda on, dy, s: dy * (s.x == 0),
    phi="heaviside",
    promotes=Promotion.NONE,
)
TRUNC_DIVIDE = binary("trunc_divide", _trunc_divide)
NEXT_AFTER = binary("nextafter", _next_after, promotes=Promotion.NONE)
