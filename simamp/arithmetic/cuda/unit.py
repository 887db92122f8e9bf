"""The special-function unit: the card's approximate instructions.

The unit cuts the range of the fraction into pieces, and evaluates a parabola on each, in integers.
`unit.csv` holds their coefficients, which `tools/fit_unit_tables.py` found from an H100's results.
Except for `tanh`, a subnormal input counts as zero, and a subnormal result becomes zero.
"""

from functools import cache
from pathlib import Path

import numpy as np

from simamp.arithmetic.cuda.steps import (
    FRACTION,
    INFINITY,
    MAGNITUDE,
    NAN,
    ONE,
    SMALLEST_NORMAL,
    ZERO,
    is_positive_normal,
    scaled,
)
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT32, INT64, Array
from simamp.arithmetic.lanes import Symbolic, amend, look_up

COEFFICIENTS = Path(__file__).with_name("unit.csv")
#: Of the position within a piece.
POSITION_BITS = 17
#: A parabola gives the result's bit pattern, and this many bits more.
GUARD_BITS = 18
#: tanh has a table for each binade from 2**-8 to 8, of two to the power of this many pieces.
TANH_PIECE_BITS = np.array([0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3], INT32)

_BITS_OF_ONE = 127 << 23
_TANH_FIRST_PIECES = np.cumsum([0, *1 << TANH_PIECE_BITS], dtype=INT32)


@cache
def _coefficients(instruction: str) -> tuple[Array, ...]:
    lines = COEFFICIENTS.read_text().splitlines()
    rows = [line.split(",")[1:] for line in lines if line.startswith(f"{instruction},")]
    return tuple(np.array(rows, INT64).T.copy())


def short_square(x: Array) -> Array:
    """About x * x >> 19: the unit never forms the partial products below that bit."""
    total = x & 0
    for i in range(10, POSITION_BITS):
        row = (((x & (1 << i) - 1) << 1) + (1 << i)) >> (19 - i)
        total = total + (row & -(x >> i & 1))
    return total


@cache
def _short_squares() -> Array:
    return short_square(np.arange(1 << POSITION_BITS, dtype=INT32))


def _parabola(instruction: str, fraction: Array, position_bits: int = POSITION_BITS) -> Array:
    piece = fraction >> position_bits
    position = (fraction << POSITION_BITS - position_bits) & (1 << POSITION_BITS) - 1
    # Compiled code works the square out faster than it could look it up.
    is_compiled = isinstance(position, Symbolic)
    square = short_square(position) if is_compiled else _short_squares().take(position)
    constant, slope, curvature = (look_up(c, piece) for c in _coefficients(instruction))
    return constant + slope * position.astype(INT64) + curvature * square.astype(INT64)


def _float(parabola: Array, exponent: Array) -> Array:
    return ((parabola >> GUARD_BITS).astype(INT32) + (exponent << 23)).view(FLOAT32)


def cut_to_float(fixed: Array) -> Array:
    """Integers of up to 53 bits, rounded toward zero."""
    return (fixed.astype(FLOAT64).view(INT64) & -(1 << 29)).view(FLOAT64).astype(FLOAT32)


def _flushed(x: Array) -> Array:
    return np.where(np.abs(x) < SMALLEST_NORMAL, x * ZERO, x)


def ex2(x: Array) -> Array:
    """2**x. The input is cut to 23 fraction bits, and a negative one is complemented."""
    magnitude = np.minimum(x.view(INT32) & MAGNITUDE, 0x4300_0000).view(FLOAT32)
    fixed = (magnitude * np.float32(2**23)).astype(INT32)
    sign = x.view(INT32) >> 31
    fixed = (fixed ^ sign) + (sign & (fixed & FRACTION == 0).astype(INT32))
    y = _float(_parabola("ex2", fixed & FRACTION), (fixed >> 23) - 1)
    return amend(y, ~((x >= -126) & (x < 128)), lambda x: np.where(x < 0, ZERO, x * INFINITY), x)


def lg2(x: Array) -> Array:
    """log2(x), worked out in fixed point, so that it has few right bits near 1."""
    pattern = x.view(INT32)
    whole = ((pattern >> 23) - 254).astype(INT64) << 23 + GUARD_BITS
    # 36 fraction bits. A negative value is complemented, and then cut toward zero to a float.
    fixed = (whole + _parabola("lg2", pattern & FRACTION)) >> 5
    fixed = fixed - (fixed >> 63)
    y = np.where(x == 1, ZERO, cut_to_float(fixed) * 2.0**-36)
    return amend(y, ~is_positive_normal(x), lambda x: edge_of_logarithm(_flushed(x)), x)


def edge_of_logarithm(x: Array) -> Array:
    """Any logarithm of what is not positive and finite."""
    return np.where(x == 0, -INFINITY, np.where(x > 0, x, NAN))


def rcp(x: Array) -> Array:
    """1 / x."""
    pattern, a = x.view(INT32), np.abs(x)
    y = _float(_parabola("rcp", pattern & FRACTION, 16), 127 - (pattern >> 23))
    ordinary = (a >= SMALLEST_NORMAL) & (a <= np.float32(2.0**126))
    return amend(y, ~ordinary, lambda x: _flushed(1 / _flushed(x)), x)


def rsqrt(x: Array) -> Array:
    """1 / sqrt(x). Its table covers 1 to 4, and a power of four gets the exact result."""
    pattern = x.view(INT32) - _BITS_OF_ONE
    fraction = pattern & 0xFF_FFFF
    y = _float(_parabola("rsqrt", fraction), -(pattern >> 24))
    exact = ~is_positive_normal(x) | (fraction == 0)
    return amend(y, exact, lambda x: 1 / np.sqrt(_flushed(x)), x)


def sqrt(x: Array) -> Array:
    pattern = x.view(INT32) - _BITS_OF_ONE
    y = _float(_parabola("sqrt", pattern & 0xFF_FFFF), pattern >> 24)
    return amend(y, ~is_positive_normal(x), lambda x: np.sqrt(_flushed(x)), x)


def tanh(x: Array) -> Array:
    pattern, a = x.view(INT32) & MAGNITUDE, np.abs(x)
    binade = np.fmin(np.fmax((pattern >> 23) - (127 - 8), 0), len(TANH_PIECE_BITS) - 1)
    place = (pattern & FRACTION) << look_up(TANH_PIECE_BITS, binade) >> 23 - POSITION_BITS
    parabola = _parabola("tanh", place + (look_up(_TANH_FIRST_PIECES, binade) << POSITION_BITS))
    y = scaled(cut_to_float(parabola), np.fmin(binade - 8, -1) - (23 + GUARD_BITS))
    return np.where(a >= 2.0**-8, np.copysign(np.where(a < 8, y, ONE), x), x)
