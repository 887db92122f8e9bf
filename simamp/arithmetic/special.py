"""Gamma and Bessel functions, and the inverse of erf.

Each is a fixed sequence of float64 additions, multiplications, divisions and square roots, which
are the same on every machine. A float32 input gets that result, rounded once.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from simamp.arithmetic.blocks import map_blocks
from simamp.arithmetic.formats import FLOAT64, Array, canonical, quietly

# ln 2 in two parts. The first is short enough for its multiples to be exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_LN_PI, _LN_SQRT_2PI = 1.1447298858494002, 0.9189385332046728
#: B2, B4 and so on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
#: From here on, the asymptotic series are as exact as float64.
_LARGE_FOR_GAMMA, _LARGE_FOR_BESSEL = 12, 20
#: From here on, the cube root of a gamma variable is normal to within 1e-8.
_LARGE_SHAPE = 1e6
_NEGLIGIBLE = 2.0**-52


def log_gamma(x: Array) -> Array:
    """The logarithm of |gamma(x)|."""
    return _in_float64(_log_gamma, x)


def polygamma(n: int, x: Array) -> Array:
    """The derivative of order n + 1 of `log_gamma`."""
    return _in_float64(partial(_polygamma, n), x)


def upper_gamma(a: Array, x: Array) -> Array:
    """The share of gamma(a)'s integral that lies above `x`."""
    return _in_float64(_upper_gamma, *np.broadcast_arrays(a, x))


def bessel_i(order: int, x: Array, *, scaled: bool) -> Array:
    """The modified Bessel function of order 0 or 1. If `scaled`, times exp(-|x|)."""
    return _in_float64(partial(_bessel_i, order, scaled), x)


def log(x: Array) -> Array:
    """For float64 values that must be the same on every machine."""
    return _in_float64(_log, x)


def erfinv(x: Array) -> Array:
    return _in_float64(_erfinv, x)


@quietly
def _in_float64(function: Callable[..., Array], *operands: Array) -> Array:
    dtype = operands[0].dtype

    def rounded(*blocks: Array) -> Array:
        return canonical(function(*(block.astype(FLOAT64) for block in blocks)).astype(dtype))

    return map_blocks(rounded, dtype, *operands)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """By Horner's rule. The lowest coefficient comes first."""
    total = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _exp(x: Array) -> Array:
    x = np.clip(x, -800, 800)
    doublings = np.rint(np.nan_to_num(x) / _LN2_HIGH)
    rest = x - doublings * _LN2_HIGH - doublings * _LN2_LOW
    series = _polynomial([1 / math.factorial(k) for k in range(14)], rest)
    return np.ldexp(series, doublings.astype(np.intc))


def _log(x: Array) -> Array:
    fraction, exponent = np.frexp(x)
    is_low = fraction < math.sqrt(0.5)
    fraction, exponent = np.where(is_low, 2 * fraction, fraction), exponent - is_low
    ratio = (fraction - 1) / (fraction + 1)
    series = ratio * _polynomial([2 / k for k in range(1, 25, 2)], ratio * ratio)
    value = exponent * _LN2_HIGH + (series + exponent * _LN2_LOW)
    return np.select([x == 0, x == np.inf, x > 0], [-np.inf, np.inf, value], np.nan)


def _sin_pi(x: Array) -> Array:
    """sin(pi * x), for |x| up to 1/2."""
    angle = math.pi * x
    return angle * _polynomial(
        [(-1) ** k / math.factorial(2 * k + 1) for k in range(12)], angle * angle
    )


def _log_gamma(x: Array) -> Array:
    z, skipped = np.where(x < 0, 1 - x, x), np.ones_like(x)
    for _ in range(_LARGE_FOR_GAMMA):
        is_small = z < _LARGE_FOR_GAMMA
        z, skipped = z + is_small, np.where(is_small, skipped * z, skipped)
    stirling = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    value = (z - 0.5) * _log(z) - z + _LN_SQRT_2PI + _polynomial(stirling, 1 / (z * z)) / z
    value -= _log(skipped)
    reflected = _LN_PI - _log(np.abs(_sin_pi(x - np.rint(x)))) - value
    return np.select([np.isinf(x), (x == 1) | (x == 2), x < 0], [np.inf, 0, reflected], value)


def _polygamma(n: int, x: Array) -> Array:
    sign = (-1) ** (n + 1)
    value = sign * _unsigned_polygamma(n, np.where(x < 0, 1 - x, x))
    offset = x - np.rint(x)
    cotangent = _sin_pi(0.5 - np.abs(offset)) / _sin_pi(offset)
    reflected = -sign * value - _polynomial(_cotangent_derivative(n), cotangent)
    at_pole = sign * np.inf if n else np.where(x == 0, -1 / x, np.nan)
    return np.select([(x <= 0) & (offset == 0), x < 0], [at_pole, reflected], value)


def _unsigned_polygamma(n: int, x: Array) -> Array:
    """The sum of n! / (x + k)^(n + 1), with Euler and Maclaurin's formula for its tail."""

    def term(order: int, z: Array) -> Array:
        return math.prod([k / z for k in range(1, order + 1)], start=1 / z)

    head = np.zeros_like(x)
    for _ in range(_LARGE_FOR_GAMMA + n):
        head, x = head + term(n, x), x + 1
    weights = [b * math.comb(2 * k + n - 1, n) / (2 * k) for k, b in enumerate(_BERNOULLI, 1)]
    tail = term(n, x) * (0.5 + _polynomial(weights, 1 / (x * x)) / x)
    return head + tail + (term(n - 1, x) if n else -_log(x))


def _cotangent_derivative(n: int) -> list[float]:
    """The nth derivative of pi * cot(pi * x), as a polynomial in that cotangent."""
    coefficients = [0, math.pi]
    for _ in range(n):
        slope = [-math.pi * k * c for k, c in enumerate(coefficients)][1:]
        coefficients = [a + b for a, b in zip([*slope, 0, 0], [0, 0, *slope], strict=True)]
    return coefficients


def _upper_gamma(a: Array, x: Array) -> Array:
    upper = np.select([(a == 0) & (x > 0), (a > 0) & (x == np.inf)], [0.0, 0.0], np.nan)
    inside = (a > 0) & (x >= 0) & (x < np.inf)
    small, large = inside & (a < _LARGE_SHAPE), inside & (a >= _LARGE_SHAPE)
    upper[small] = _gamma_shares(a[small], x[small], _log_gamma(a[small]))[1]
    if large.any():
        a, x = a[large], x[large]
        deviations = (_exp(_log(x / a) / 3) - 1 + 1 / (9 * a)) * np.sqrt(4.5 * a)
        tail = _erf_and_erfc(np.minimum(np.abs(deviations), 30))[1] / 2
        upper[large] = np.where(deviations > 0, tail, 1 - tail)
    return upper


def _gamma_shares(a: Array, x: Array, log_total: Array | float) -> tuple[Array, Array]:
    """The shares below and above a finite `x`. The smaller is computed, and so keeps its digits."""
    is_low = x < a + 1
    share = _exp(a * _log(x) - x - log_total)
    share[is_low] *= _lower_series(a[is_low], x[is_low])
    share[~is_low] *= _upper_fraction(a[~is_low], x[~is_low])
    return np.where(is_low, share, 1 - share), np.where(is_low, 1 - share, share)


def _lower_series(a: Array, x: Array) -> Array:
    term = total = 1 / a
    while term.any():
        a = a + 1
        term = np.where(term > total * _NEGLIGIBLE, term * x / a, 0)
        total = total + term
    return total


def _upper_fraction(a: Array, x: Array) -> Array:
    """Legendre's continued fraction, as the sum of the steps between its convergents."""
    denominator, k = x + 1 - a, 0
    ratio = step = total = 1 / denominator
    while step.any():
        denominator, k = denominator + 2, k + 1
        ratio = 1 / (denominator + k * (a - k) * ratio)
        step = np.where(np.abs(step) > total * _NEGLIGIBLE, step * (denominator * ratio - 1), 0)
        total = total + step
    return total


def _erf_and_erfc(x: Array) -> tuple[Array, Array]:
    return _gamma_shares(np.full_like(x, 0.5), x * x, _LN_PI / 2)


def _erfinv(y: Array) -> Array:
    """Halley's method, from Winitzki's approximation."""
    size = np.where(np.abs(y) < 1, np.abs(y), 0)
    linear, log = size * (math.sqrt(math.pi) / 2), _log((1 - size) * (1 + size))
    middle = 2 / (math.pi * 0.147) + log / 2
    x = np.where(size < 0.1, linear, np.sqrt(np.sqrt(middle * middle - log / 0.147) - middle))
    for _ in range(3):
        erf, erfc = _erf_and_erfc(x)
        error = np.where(size < 0.5, erf - size, 1 - size - erfc)
        step = error * _exp(x * x) * (math.sqrt(math.pi) / 2)
        x = x - step / (1 + x * step)
    x = np.where(size < 1e-9, linear, x)
    return np.copysign(np.select([np.abs(y) < 1, np.abs(y) == 1], [x, np.inf], np.nan), y)


def _bessel_i(order: int, scaled: bool, x: Array) -> Array:
    size = np.abs(x)
    rising = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(40)]
    near = _polynomial(rising, size * size / 4) * (size / 2 if order else 1)
    falling = [1.0]
    for k in range(1, 30):
        falling.append(falling[-1] * ((2 * k - 1) ** 2 - 4 * order) / (8 * k))
    far = _polynomial(falling, 1 / size) / np.sqrt(2 * math.pi * size)
    if scaled:
        near = near * _exp(-size)
    else:
        far = np.where(np.isinf(x), np.inf, far * _exp(size))
    value = np.where(size < _LARGE_FOR_BESSEL, near, far)
    return np.copysign(value, x) if order else value
