"""What CUDA's recipes are written in. Their constants are given as float32 bit patterns."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from simamp.arithmetic.formats import FLOAT32, INT32, Array
from simamp.arithmetic.fused import horner, multiply_add
from simamp.arithmetic.lanes import Operand


@cache
def word(pattern: int) -> np.float32:
    return np.uint32(pattern).view(np.float32)


ZERO, ONE, INFINITY, NAN = (np.float32(value) for value in (0, 1, np.inf, np.nan))
SMALLEST_NORMAL = np.float32(2.0**-126)
LOG2_E, LN_2 = word(0x3FB8AA3B), word(0x3F317218)

FRACTION = (1 << 23) - 1
MAGNITUDE = (1 << 31) - 1


def fma(a: Operand, b: Operand, c: Operand) -> Array:
    """For a step whose result is normal, exact or of no consequence. Else use `multiply_add`."""
    return multiply_add(a, b, c, normal=True)


def polynomial(x: Array, coefficients: Sequence[int]) -> Array:
    return horner(x, list(map(word, coefficients)))


def scaled(x: Array, exponent: Array) -> Array:
    """``x * 2**exponent``, where both `x` and the result are normal."""
    return (x.view(INT32) + (exponent << 23)).view(FLOAT32)


def power_of_two(k: Array) -> Array:
    """For a whole float from -126 to 127. Adding 1.5 * 2**23 moves it into the lowest bits."""
    return ((k + np.float32(1.5 * 2**23 + 127)).view(INT32) << 23).view(FLOAT32)


def clamp(x: Array, low: float, high: float) -> Array:
    """NaN gives `low`."""
    return np.fmin(np.fmax(x, np.float32(low)), np.float32(high))


def is_positive_normal(x: Array) -> Array:
    return (x >= SMALLEST_NORMAL) & (x < INFINITY)
