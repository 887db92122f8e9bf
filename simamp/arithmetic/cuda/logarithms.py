"""CUDA's logarithms, powers and inverse hyperbolic functions."""

import numpy as np

from simamp.arithmetic.cuda import unit
from simamp.arithmetic.cuda.steps import (
    INFINITY,
    LN_2,
    LOG2_E,
    NAN,
    ONE,
    SMALLEST_NORMAL,
    ZERO,
    clamp,
    fma,
    polynomial,
    power_of_two,
    scaled,
    word,
)
from simamp.arithmetic.formats import FLOAT32, INT32, Array
from simamp.arithmetic.lanes import amend

_TWO_THIRDS, _THREE_QUARTERS, _ROOT_OF_HALF = 0x3F2AAAAB, 0x3F400000, 0x3F3504F3

_LOG = (
    0xBE055027, 0x3E1039F6, 0xBDF8CDCC, 0x3E0F2955, 0xBE2AD8B9, 0x3E4CED0B, 0xBE7FFF22, 0x3EAAAA78,
    0xBF000000,
)  # fmt: skip
_LOG1P = (
    0xBD39BF78, 0x3DD80012, 0xBE0778E0, 0x3E146475, 0xBE2A68DD, 0x3E4CAF9E, 0xBE800042, 0x3EAAAAE6,
    0xBF000000,
)  # fmt: skip
_LOG2 = (
    0x3DC6B27F, 0xBE2C7F30, 0x3E2FCF2A, 0xBE374E43, 0x3E520BF4, 0xBE763C8B, 0x3E93BF99, 0xBEB8AA49,
    0x3EF6384A, 0xBF38AA3B,
)  # fmt: skip
_LONG_LOG2 = (0x3A2C32E4, 0x3B52E7DB, 0x3C93BB73, 0x3DF6384F)
_EXP2 = (0x391FCB8E, 0x3AAF85ED, 0x3C1D9856, 0x3D6357BB, 0x3E75FDEC, 0x3F317218, 0x3F800000)


def _split(x: Array, lowest: int) -> tuple[Array, Array]:
    """(m, e) with x = m * 2**e, where m is at least `lowest` and below twice that."""
    shift = (x < SMALLEST_NORMAL).astype(INT32) * 24
    x = x * ((shift + 127) << 23).view(FLOAT32)
    e = (x.view(INT32) - lowest) >> 23
    return scaled(x, -e), (e - shift).astype(FLOAT32)


def _within_domain(y: Array, x: Array) -> Array:
    """`y`, which is a logarithm of `x` wherever that is positive and finite."""
    return amend(y, ~((x > 0) & (x < INFINITY)), unit.edge_of_logarithm, x)


def log(x: Array) -> Array:
    m, e = _split(x, _TWO_THIRDS)
    u = m - 1
    return _within_domain(fma(e, LN_2, fma(u * polynomial(u, _LOG), u, u)), x)


def log2(x: Array) -> Array:
    m, e = _split(x, _ROOT_OF_HALF)
    u = m - 1
    return _within_domain(e + fma(u, LOG2_E, u * (u * polynomial(u, _LOG2))), x)


def log10(x: Array) -> Array:
    return log(x) * word(0x3EDE5BD9)


def log1p(x: Array) -> Array:
    total = x + 1
    toward_zero = total.view(INT32) - (total - 1 > x).astype(INT32)
    e = (toward_zero - _THREE_QUARTERS) >> 23
    # (1 + x) / 2**e - 1. Four times 2**-e is normal for every e.
    u = fma(0.25, ((129 - e) << 23).view(FLOAT32), -1) + scaled(x, -e)
    y = fma(e.astype(FLOAT32), LN_2, fma(u * polynomial(u, _LOG1P), u, u))
    return _within_domain(np.where(x == 0, x, y), total)


def asinh(x: Array) -> Array:
    a, square = np.abs(x), fma(x, x, 1)
    excess = fma(a, a * unit.rcp(fma(square, unit.rsqrt(square), 1)), a)
    huge = a > 2**23
    y = log1p(np.where(huge, a, excess))
    return np.copysign(np.where(huge, y + LN_2, y), x)


def acosh(x: Array) -> Array:
    excess, square = x - 1, fma(x, x, -1)
    inverse = unit.rsqrt(square)
    root = square * inverse
    root = np.where(square == 0, ZERO, fma(fma(-root, root, square), inverse * 0.5, root))
    outside = (excess > 2**23) | (excess < 0)
    y = log1p(excess + np.where(outside, word(0xBF800001), root))
    return np.where(outside, y + LN_2, y)


def atanh(x: Array) -> Array:
    a = np.abs(x)
    y: Array = np.copysign(np.float32(0.5), x) * log1p(a * (unit.rcp(1 - a) * 2))
    return np.where(a > 1, NAN, y)


def rsqrt(x: Array) -> Array:
    subnormal = np.abs(x) < SMALLEST_NORMAL
    return amend(unit.rsqrt(x), subnormal, lambda x: unit.rsqrt(x * 2.0**24) * 2.0**12, x)


def _long_log2(x: Array) -> tuple[Array, Array]:
    """log2(x) as the sum of two floats, from the series in q = 2 (m - 1) / (m + 1)."""
    m, e = _split(x, _ROOT_OF_HALF)
    u, inverse = m - 1, unit.rcp(m + 1)
    q = (u + u) * inverse
    q_low = inverse * fma(-q, u, (u - q) * 2)
    square = q * q
    series = polynomial(square, _LONG_LOG2) * square
    high = fma(q, LOG2_E, e)
    low = fma(q, word(0x32A55E34), fma(q_low, LOG2_E, fma(q, LOG2_E, e - high)))
    low = fma(series, q, fma(series * 3, q_low, low))
    total = high + low
    return total, low - (total - high)


def power(x: Array, y: Array) -> Array:
    """With the special cases of C99's `pow`."""
    high, low = _long_log2(np.abs(x))
    z = high * y
    k = np.rint(z)
    rest = fma(low, y, fma(high, y, -z)) + (z - k)
    # 2**k in two factors, so that only the second product rounds.
    k = clamp(k, -152, 152)
    first = np.where(k > 0, np.float32(127), np.float32(-123))
    result = polynomial(rest, _EXP2) * power_of_two(first) * power_of_two(k - first)
    result = amend(result, np.abs(z) > 152, lambda z: np.where(z < 0, ZERO, INFINITY), z)
    ordinary = (x > 0) & (x < INFINITY) & (np.abs(y) < INFINITY)
    return amend(result, ~ordinary, _special_power, x, y, result)


def _special_power(x: Array, y: Array, magnitude: Array) -> Array:
    a = np.abs(x)
    extreme = (a == 0) | (a == INFINITY)
    magnitude = np.where(extreme, np.where((a == 0) == (y < 0), INFINITY, ZERO), magnitude)
    odd = np.abs(y - 2 * np.trunc(y * 0.5)) == 1
    result = np.where(odd, np.copysign(magnitude, x), magnitude)
    undefined = np.isnan(x) | np.isnan(y) | ((x < 0) & ~extreme & (np.floor(y) != y))
    one = (x == 1) | (y == 0) | ((x == -1) & (np.abs(y) == INFINITY))
    return np.where(one, ONE, np.where(undefined, NAN, result))
