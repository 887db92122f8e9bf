"""Elementwise functions whose CUDA kernels round, fuse or compare otherwise than their formulas."""

from collections.abc import Callable

import numpy as np

from simamp.arithmetic.formats import BFLOAT16, FLOAT32, FLOAT64, FLOATS, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.kernels.cuda.halves import multiply_add, stored
from simamp.ops import binary, functions, unary


@CUDA2.forward(unary.Scale)
def scale(op: unary.Scale, on: Arithmetic, x: Array) -> Array | None:
    if on.variants.scalars != "float32" or x.dtype == FLOAT64:
        return None
    if x.dtype in FLOATS and op.bias_after_scale:
        return on.fma(x, on.constant(op.scale), on.constant(op.bias))
    return op.forward(on, x)


@CUDA2.forward(type(unary.LOG))
def log(op: Op, on: Arithmetic, x: Array) -> Array | None:
    return on.log_through_float64(x) if x.dtype == FLOAT32 else None


@CUDA2.forward(type(unary.LOG1P))
def log1p(op: Op, on: Arithmetic, x: Array) -> Array | None:
    """Adds 1 in float32, and so loses a small input."""
    return on.log_through_float64(1 + x) if x.dtype == FLOAT32 else None


@CUDA2.forward(unary.Clip)
def clip(op: unary.Clip, on: Arithmetic, x: Array) -> Array:
    """A zero keeps its sign."""
    low, high = stored(on, op.low), stored(on, op.high)
    return np.where(x < low, low, np.where(x > high, high, x))


@CUDA2.forward(binary.AddN)
def add_n(op: binary.AddN, on: Arithmetic, *terms: Array) -> Array:
    """Three terms or more are added to +0."""
    total = op.forward(on, *terms)
    return total + 0 if len(terms) > 2 else total


def gradient_of(op: Op) -> Callable[[unary.Partial], unary.Partial]:
    """Declare the gradient kernel of an op without attributes. float64 keeps the formula."""

    def declare(partial: unary.Partial) -> unary.Partial:
        @CUDA2.backward(type(op))
        def kernel(op: Op, on: Arithmetic, dy: Array, saved: Saved) -> Array | None:
            return partial(on, dy, saved) if dy.dtype == FLOAT32 else None

        return partial

    return declare


def one_minus_square(on: Arithmetic, x: Array) -> Array:
    return on.fma(-x, x, on.constant(1))


@gradient_of(unary.SIN)
def sin_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return dy * on.round(on.cos(saved.x))


@gradient_of(unary.COS)
def cos_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return -dy * on.round(on.sin(saved.x))


@gradient_of(functions.TAN)
def tan_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    t = on.tan(saved.x)
    if on.dtype == BFLOAT16:
        return dy * on.fma(t, t, on.constant(1))
    return dy * on.round(1 + on.round(np.square(on.round(t))))


@gradient_of(unary.TANH)
def tanh_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    """Only float32 is fused."""
    y = saved.y
    return dy * (one_minus_square(on, y) if on.dtype == FLOAT32 else on.round(1 - on.round(y * y)))


@gradient_of(functions.ASIN)
def asin_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return dy / on.sqrt(one_minus_square(on, saved.x))


@gradient_of(unary.ACOS)
def acos_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return asin_gradient(on, -dy, saved)


@gradient_of(functions.ATAN)
def atan_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    return dy / multiply_add(on, x, x, on.constant(1))


@gradient_of(functions.ASINH)
def asinh_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    return dy / on.sqrt(on.fma(x, x, on.constant(1)))


@gradient_of(functions.ACOSH)
def acosh_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    return dy / on.sqrt(on.fma(x, x, on.constant(-1)))


@gradient_of(functions.ATANH)
def atanh_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return dy / one_minus_square(on, saved.x)


@gradient_of(unary.RECIPROCAL)
def reciprocal_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return -dy * on.round(np.square(saved.y))


@gradient_of(unary.RSQRT)
def rsqrt_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    y = saved.y
    return -0.5 * dy * (y * y * y)


@gradient_of(unary.EXPM1)
def expm1_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return dy * on.round(saved.y + 1)


@gradient_of(unary.LOG2)
def log2_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return dy / on.round(saved.x * stored(on, 0.6931471805599453))


@gradient_of(unary.LOG10)
def log10_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return dy / on.round(saved.x * stored(on, 2.302585092994046))


@gradient_of(unary.ABS)
def abs_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    """The sign is a quotient, so that of an infinity is NaN."""
    x = saved.x
    return np.where(x == 0, 0, dy * (x / np.abs(x)))


def _extreme(op: Op, wins: np.ufunc) -> None:
    """Declare maximum or minimum. Of two zeros they take the second, and they mask by products."""

    @CUDA2.forward(type(op))
    def choose(op: Op, on: Arithmetic, a: Array, b: Array) -> Array:
        return np.where(wins(a, b) | np.isnan(a), a, b)

    @CUDA2.backward(type(op))
    def share(op: Op, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        a, b = saved.x, saved.input(1)
        tied = dy / 2 * (a == b)
        return (
            binary.reduced(on, dy * wins(a, b) + tied, dy, a.shape),
            binary.reduced(on, dy * wins(b, a) + tied, dy, b.shape),
        )


_extreme(binary.MAXIMUM, np.greater)
_extreme(binary.MINIMUM, np.less)
