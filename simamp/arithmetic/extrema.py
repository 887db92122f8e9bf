"""Maxima and minima in which NaN propagates and -0 < +0.

numpy leaves the choice between the two zeros to the platform, so the sign is worked out apart: a
maximum is negative only if all its arguments are, and a minimum if any is.
"""

import numpy as np

from simamp.arithmetic.formats import BOOL, FLOATS, Array, DType, bits, canonical, quietly


def maximum(a: Array, b: Array) -> Array:
    return _choose(np.maximum, np.bitwise_and, a, b)


def minimum(a: Array, b: Array) -> Array:
    return _choose(np.minimum, np.bitwise_or, a, b)


def reduce_max(x: Array, axes: tuple[int, ...], *, keepdims: bool = False) -> Array:
    """The largest value over `axes`. That of no values is the lowest of the dtype."""
    return _reduce(np.maximum, np.bitwise_and, x, axes, keepdims, _limits(x.dtype)[0])


def reduce_min(x: Array, axes: tuple[int, ...], *, keepdims: bool = False) -> Array:
    """The smallest value over `axes`. That of no values is the highest of the dtype."""
    return _reduce(np.minimum, np.bitwise_or, x, axes, keepdims, _limits(x.dtype)[1])


@quietly
def _choose(pick: np.ufunc, merge_signs: np.ufunc, a: Array, b: Array) -> Array:
    value = np.asarray(pick(a, b))
    if value.dtype not in FLOATS:
        return value
    signs = merge_signs(bits(np.asarray(a, value.dtype)), bits(np.asarray(b, value.dtype)))
    return _with_signs(value, signs)


@quietly
def _reduce(
    pick: np.ufunc,
    merge_signs: np.ufunc,
    x: Array,
    axes: tuple[int, ...],
    keepdims: bool,
    initial: float,
) -> Array:
    value = np.asarray(pick.reduce(x, axes, keepdims=keepdims, initial=initial))
    if value.dtype not in FLOATS:
        return value
    if np.count_nonzero(value) == value.size:
        return canonical(value)
    return _with_signs(value, merge_signs.reduce(bits(x), axes, keepdims=keepdims))


def _with_signs(value: Array, signs: Array) -> Array:
    """Copy the top bits of `signs` into `value`, in place. np.copysign is not vectorized."""
    pattern = bits(value)
    sign = pattern.dtype.type(1 << (8 * value.itemsize - 1))
    pattern &= ~sign
    pattern |= signs & sign
    return canonical(value)


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype in FLOATS:
        return -np.inf, np.inf
    if dtype == BOOL:
        return False, True
    return np.iinfo(dtype).min, np.iinfo(dtype).max
