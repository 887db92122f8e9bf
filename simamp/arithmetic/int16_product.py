"""The matrix product of XPU1 and XPU2, which quantise both operands to int16."""

import math

import numpy as np

from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT64, Array
from simamp.arithmetic.operands import all_finite, finite_part, nonfinite_terms, stacked_product

_LEVELS = 32767
# So many products of two int16 values sum exactly in float64, in any order.
_EXACT_DEPTH = 1 << 23


def int16_product(a: Array, b: Array, c: Array | None = None) -> Array:
    """Compute a @ b + c with one scale for the whole of `a` and one for the whole of `b`.

    The integer products are summed exactly, scaled back in float64 and rounded to float32, and then
    `c` is added in float32. Infinities and NaNs act as in an ordinary sum, and set no scale.
    """
    return stacked_product(_product, a, b, c)


def _product(a: Array, b: Array, c: Array) -> Array:
    if not all_finite(a, b):
        wild = nonfinite_terms(a, b)
        return np.where(wild == 0, _product(finite_part(a), finite_part(b), c), wild + c)
    (levels_a, largest_a), (levels_b, largest_b) = _quantise(a), _quantise(b)
    total = np.zeros(c.shape, INT64)
    for start in range(0, a.shape[-1], _EXACT_DEPTH):
        part = slice(start, start + _EXACT_DEPTH)
        total += (levels_a[:, :, part] @ levels_b[:, part]).astype(INT64)
    return (total * (largest_a * largest_b / _LEVELS**2)).astype(FLOAT32) + c


def _quantise(x: Array) -> tuple[Array, float]:
    """Give `x` as whole numbers in float64, and the magnitude that 32767 stands for."""
    largest = float(np.abs(x).max(initial=0))
    if largest == 0:
        return np.zeros(x.shape), largest
    # The float32 quotient 32767 / largest, with the exponent set aside so that it cannot overflow.
    fraction, exponent = math.frexp(largest)
    scale = math.ldexp(np.float32(_LEVELS) / np.float32(fraction), -exponent)
    return np.rint((x.astype(FLOAT64) * scale).astype(FLOAT32)).astype(FLOAT64), largest
