"""CUDA's exponentials, and the functions that are made of one."""

import numpy as np

from simamp.arithmetic.cuda import unit
from simamp.arithmetic.cuda.steps import (
    INFINITY,
    LN_2,
    LOG2_E,
    ONE,
    ZERO,
    clamp,
    fma,
    polynomial,
    power_of_two,
    word,
)
from simamp.arithmetic.formats import FLOAT32, FLOAT64, Array
from simamp.arithmetic.fused import multiply_add
from simamp.arithmetic.lanes import amend

_EXPM1 = (0x3AB5EBE6, 0x3C095663, 0x3D2AABE3, 0x3E2AA9F6, 0x3EFFFFFE)
_SINH = (0x363D0ADA, 0x394FFF49, 0x3C08889A, 0x3E2AAAAB)
_TANH = (0x3C80F082, 0xBD563CAE, 0x3E085941, 0xBEAAA9ED, 0)
_ERF_NEAR = (0x38B1E96A, 0xBA574D20, 0x3BAAD5EA, 0xBCDC1BE7, 0x3DE718AF, 0xBEC093AC, 0x3E0375D3)
_ERF_FAR = (0x38EB4C3A, 0xBAAE005B, 0x3C09919F, 0xBD24D99A, 0x3E235519, 0x3F69B4F9, 0x3F210A14)
_ERFC = (
    0x3A69A091, 0x3BE6E05B, 0xBC81FB4B, 0x3D15373B, 0xBD887C5A, 0x3DC021D5, 0xBDCED424, 0x3D8B74DE,
    0x3C7BF170, 0xBE0EF8D4, 0x3F9DD2C9,
)  # fmt: skip


def exp(x: Array) -> Array:
    # k is about floor(x * log2(e)), kept between -126 and 126.
    place = clamp(fma(x, word(0x3BBB989D), 0.5), 0, 1)
    k = np.floor(place.astype(FLOAT64) * 252).astype(FLOAT32) - 126
    rest = fma(x, word(0x32A57060), fma(x, LOG2_E, -k))
    return unit.ex2(rest) * power_of_two(k)


def exp2(x: Array) -> Array:
    return amend(unit.ex2(x), x < -126, lambda x: np.square(unit.ex2(x * 0.5)), x)


def expm1(x: Array) -> Array:
    k = np.where(np.abs(x) < word(0x3ED1EB85), ZERO, np.rint(x * LOG2_E))
    r = fma(-k, word(0x35BFBE8E), fma(-k, word(0x3F317200), x))
    near = fma(r * polynomial(r, _EXPM1), r, r)
    # 2**128 is out of range, so there the result is worked out at half its size.
    scale = unit.ex2(np.fmin(k, np.float32(127)))
    y = fma(near, scale, scale - 1)
    y = np.where(k > 128, INFINITY, np.where(k == 128, y + y, y))
    return np.where(x == 0, x, np.where(k < -25, -ONE, y))


def _exp_in_parts(x: Array) -> tuple[Array, Array]:
    """(m, k) with exp(x) = m * 2**k, in the way that the functions below take it."""
    k = clamp(np.trunc(x * LOG2_E), -126, 126)
    return unit.ex2(fma(k, word(0x3102E308), fma(k, -LN_2, x)) * LOG2_E), k


def _half_sum(x: Array, sign: int) -> Array:
    """(exp(|x|) + sign * exp(-|x|)) / 2."""
    m, k = _exp_in_parts(np.abs(x))
    quarter = m * power_of_two(k - 2)
    return fma(2, quarter, unit.rcp(quarter) * (sign / 8))


def sinh(x: Array) -> Array:
    square = x * x
    near = fma(square * polynomial(square, _SINH), x, x)
    return amend(near, np.abs(x) >= 1, lambda x: np.copysign(_half_sum(x, -1), x), x)


def cosh(x: Array) -> Array:
    return _half_sum(x, 1)


def tanh(x: Array) -> Array:
    near = fma(polynomial(x * x, _TANH), x, x)
    return amend(near, np.abs(x) >= word(0x3F19999A), _far_tanh, x)


def _far_tanh(x: Array) -> Array:
    a = np.abs(x)
    y = fma(unit.rcp(unit.ex2(a * word(0x4038AA3B)) + 1), -2, 1)
    return np.copysign(np.where(a >= word(0x41102CB4), ONE, y), x)


def erf(x: Array) -> Array:
    near = fma(polynomial(x * x, _ERF_NEAR), x, x)
    return amend(near, np.abs(x) >= word(0x3F8060FE), _far_erf, x)


def _far_erf(x: Array) -> Array:
    a = np.abs(x)
    return np.copysign(1 - unit.ex2(fma(polynomial(a, _ERF_FAR), -a, -a)), x)


def _erfc(z: Array) -> Array:
    a = np.abs(z)
    # Each of the two quotients is refined once: (a - 4) / (a + 4), and then p / (1 + 2 a).
    inverse = unit.rcp(a + 4)
    q = (a - 4) * inverse
    p = polynomial(fma(inverse, fma(-q, a, fma(-4, q + 1, a)), q), _ERFC)
    inverse = unit.rcp(fma(2, a, 1))
    q = p * inverse
    q = fma(fma(a, q * -2, p) - q, inverse, q)
    square = a * a
    m, k = _exp_in_parts(-square)
    bell = m * power_of_two(k)
    tail = np.where(a > word(0x4120E148), ZERO, q * multiply_add(bell, fma(-a, a, square), bell))
    return np.where(z < 0, 2 - tail, tail)


def normal_cdf(x: Array) -> Array:
    """erfc(-x / sqrt(2)) / 2, corrected in the left tail for the rounding of that argument."""
    x = np.where(np.abs(x) > 14.5, np.copysign(np.float32(14.5), x), x)
    high = x * word(0xBF3504F3)
    low = fma(x, word(0xB24FE77A), fma(x, word(0xBF3504F3), -high))
    z = high + low
    y = _erfc(z)
    return np.where(x < -1, multiply_add(z * -2 * y, (high - z) + low, y), y) * 0.5
