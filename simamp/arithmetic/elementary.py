"""Elementary functions, correctly rounded to float32.

Each is estimated in float64, where the last few bits depend on the machine. That decides the
float32 result unless the estimate lies next to a rounding boundary, and mpmath settles those few.
float64 inputs get the estimate itself.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from simamp.arithmetic.blocks import map_blocks
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT64, Array, canonical, quietly
from simamp.arithmetic.rounding import round_to_odd

# How far an estimate is trusted: to 256 float64 steps or more, where math libraries promise 4.
_TOLERANCE = 2.0**-44

_ERF_KNOTS_PER_UNIT = 256
_ERF_DEGREE = 5
_ERF_IS_ONE = 6.0


def exp(x: Array) -> Array:
    return _evaluate(np.exp, partial(_precisely, lambda mp, x: mp.exp(x)), x)


def exp2(x: Array) -> Array:
    return _evaluate(np.exp2, lambda x: _settle_power(np.full_like(x, 2), x), x)


def expm1(x: Array) -> Array:
    return _evaluate(np.expm1, partial(_precisely, lambda mp, x: mp.expm1(x)), x)


def log(x: Array) -> Array:
    return _evaluate(np.log, partial(_precisely, lambda mp, x: mp.log(x)), x)


def log_through_float64(x: Array) -> Array:
    """Correctly rounded to float64, and from there to float32."""
    return _evaluate(np.log, partial(_precisely, lambda mp, x: mp.mpf(float(mp.log(x)))), x)


def log1p(x: Array) -> Array:
    return _evaluate(np.log1p, partial(_precisely, lambda mp, x: mp.log1p(x)), x)


def log2(x: Array) -> Array:
    return _evaluate(np.log2, partial(_precisely, lambda mp, x: mp.log(x, 2)), x)


def log10(x: Array) -> Array:
    return _evaluate(np.log10, partial(_precisely, lambda mp, x: mp.log(x, 10)), x)


def tanh(x: Array) -> Array:
    return _evaluate(np.tanh, partial(_precisely, lambda mp, x: mp.tanh(x)), x)


def erf(x: Array) -> Array:
    return _evaluate(_estimate_erf, partial(_precisely, lambda mp, x: mp.erf(x)), x)


def normal_cdf(x: Array) -> Array:
    """The one exception: this is made of `erf`, with a rounding at each step."""
    return np.asarray((1 + erf(np.asarray(x * x.dtype.type(math.sqrt(0.5))))) / 2, x.dtype)


def sin(x: Array) -> Array:
    return _evaluate(np.sin, partial(_precisely, lambda mp, x: mp.sin(x)), x)


def cos(x: Array) -> Array:
    return _evaluate(np.cos, partial(_precisely, lambda mp, x: mp.cos(x)), x)


def acos(x: Array) -> Array:
    return _evaluate(np.arccos, partial(_precisely, lambda mp, x: mp.acos(x)), x)


def tan(x: Array) -> Array:
    return _evaluate(np.tan, partial(_precisely, lambda mp, x: mp.tan(x)), x)


def asin(x: Array) -> Array:
    return _evaluate(np.arcsin, partial(_precisely, lambda mp, x: mp.asin(x)), x)


def atan(x: Array) -> Array:
    return _evaluate(np.arctan, partial(_precisely, lambda mp, x: mp.atan(x)), x)


def sinh(x: Array) -> Array:
    return _evaluate(np.sinh, partial(_precisely, lambda mp, x: mp.sinh(x)), x)


def cosh(x: Array) -> Array:
    return _evaluate(np.cosh, partial(_precisely, lambda mp, x: mp.cosh(x)), x)


def asinh(x: Array) -> Array:
    return _evaluate(np.arcsinh, partial(_precisely, lambda mp, x: mp.asinh(x)), x)


def acosh(x: Array) -> Array:
    return _evaluate(np.arccosh, partial(_precisely, lambda mp, x: mp.acosh(x)), x)


def atanh(x: Array) -> Array:
    return _evaluate(np.arctanh, partial(_precisely, lambda mp, x: mp.atanh(x)), x)


def atan2(y: Array, x: Array) -> Array:
    settle = partial(_precisely, lambda mp, y, x: mp.atan2(y, x))
    return _evaluate(np.arctan2, settle, *np.broadcast_arrays(y, x))


def rsqrt(x: Array) -> Array:
    return _evaluate(lambda x: 1 / np.sqrt(x), partial(_precisely, lambda mp, x: 1 / mp.sqrt(x)), x)


@quietly
def power(x: Array, y: Array) -> Array:
    """Raise `x` to `y`, broadcasting, with the special cases of C99's `pow`."""
    dtype = np.promote_types(x.dtype, y.dtype)
    x, y = np.asarray(x, dtype), np.asarray(y, dtype)
    if y.size == 1 and y.item() == 2:
        return canonical(np.asarray(np.square(np.broadcast_arrays(x, y)[0])))
    # Signs are handled here because numpy's shortcuts get some wrong, such as (-0) ** 0.5.
    magnitude = _evaluate(np.power, _settle_power, *np.broadcast_arrays(np.abs(x), y))
    negative = np.signbit(x)
    if not np.count_nonzero(negative):
        return magnitude
    whole = np.trunc(y) == y
    odd = whole & (np.trunc(y / 2) != y / 2)
    signed = np.where(negative & odd, -magnitude, magnitude)
    return canonical(np.where((x < 0) & np.isfinite(x) & ~whole, dtype.type(np.nan), signed))


@quietly
def _evaluate(
    estimate: Callable[..., Array], settle: Callable[..., Array], *operands: Array
) -> Array:
    """Round `estimate` to float32, asking `settle` wherever its error could change the result."""
    if operands[0].dtype == FLOAT64:
        return canonical(np.asarray(estimate(*operands)))

    def rounded(*blocks: Array) -> Array:
        wide = [block.astype(FLOAT64) for block in blocks]
        value = estimate(*wide)
        result = (value * (1 - _TOLERANCE)).astype(FLOAT32)
        doubtful = result != (value * (1 + _TOLERANCE)).astype(FLOAT32)
        if not np.count_nonzero(doubtful):
            return result
        doubtful &= ~np.isnan(value)
        if doubtful.any():
            result[doubtful] = settle(*(block[doubtful] for block in wide))
        return canonical(result)

    return map_blocks(rounded, FLOAT32, *operands)


def _precisely(function: Callable[..., Any], *operands: Array) -> Array:
    """Evaluate `function` with mpmath, once for each distinct input, and round to odd."""
    # As complex numbers, pairs of operands sort as quickly as single ones.
    keys = operands[0] + 1j * operands[-1]
    _, firsts, repeats = np.unique(keys, return_index=True, return_inverse=True)
    mp = _mpmath_context()
    values = [function(mp, *(mp.mpf(float(operand[i])) for operand in operands)) for i in firsts]
    nearest = np.array([float(value) for value in values])
    excess = np.array([float(value - float(value)) for value in values])
    return round_to_odd(nearest, excess)[repeats]


def _mpmath_context() -> Any:
    """A context of our own: the script may use mpmath too, and threads must not share one."""
    import mpmath

    context = mpmath.MPContext()
    context.prec = 256
    return context


def _settle_power(x: Array, y: Array) -> Array:
    """Unlike the other functions, a power can fall exactly on a boundary, and often does."""
    result = _exact_power(x, y)
    inexact = np.isnan(result)
    if inexact.any():
        result[inexact] = _precisely(lambda mp, x, y: mp.power(x, y), x[inexact], y[inexact])
    return result


def _exact_power(x: Array, y: Array) -> Array:
    """Give x ** y wherever it has 25 significant bits or fewer. Elsewhere, give it or NaN."""
    # Trade halves in the exponent for exact square roots. No float32 but 1 has more than seven.
    for _ in range(7):
        root = np.sqrt(x).astype(FLOAT32).astype(FLOAT64)
        trade = (y != np.trunc(y)) & (root * root == x)
        if not trade.any():
            break
        x, y = np.where(trade, root, x), np.where(trade, 2 * y, y)
    fraction, exponent = np.frexp(x)
    significand = (fraction * 2**24).astype(INT64)
    zeros = np.frexp(significand & -significand)[1].astype(INT64) - 1
    odd, exponent = significand >> zeros, exponent - 24 + zeros
    fits = (y > 0) & (y * np.frexp(odd)[1] <= 53)
    exact = (y == np.trunc(y)) & (fits | (odd == 1))
    count = np.where(exact, y, 0).astype(INT64)
    value = np.ldexp((odd ** np.abs(count)).astype(FLOAT64), (exponent * count).astype(np.intc))
    return np.where(exact, value, np.nan)


def _estimate_erf(x: Array) -> Array:
    """Sum the Taylor series around the nearest knot."""
    position = np.minimum(np.abs(x), _ERF_IS_ONE) * _ERF_KNOTS_PER_UNIT
    knot = np.rint(position)
    offset, index = position - knot, knot.astype(np.intp)
    highest, *lower = reversed(_erf_series())
    # Clipping gives NaN, whose index is arbitrary, some knot. Its offset keeps it NaN.
    total = highest.take(index, mode="clip")
    for coefficients in lower:
        total *= offset
        total += coefficients.take(index, mode="clip")
    return np.copysign(total, x)


@cache
def _erf_series() -> tuple[Array, ...]:
    """Taylor coefficients of erf at every knot, lowest first, for offsets measured in knots."""
    knots = np.arange(_ERF_IS_ONE * _ERF_KNOTS_PER_UNIT + 1) / _ERF_KNOTS_PER_UNIT
    derivatives = [
        np.array([math.erf(knot) for knot in knots]),
        2 / math.sqrt(math.pi) * np.exp(-knots * knots),
    ]
    for n in range(_ERF_DEGREE - 1):
        derivatives.append(-2 * (knots * derivatives[-1] + n * derivatives[-2]))
    return tuple(
        derivative / (math.factorial(n) * _ERF_KNOTS_PER_UNIT**n)
        for n, derivative in enumerate(derivatives)
    )
