"""Sums and products in one stated order, where numpy's order follows the memory layout."""

import math

import numpy as np

from simamp.arithmetic.formats import FLOAT32, HALVES, Array, DType, canonical, quietly
from simamp.arithmetic.rounding import round_to


def tree_sum(
    x: Array, axes: tuple[int, ...], *, keepdims: bool = False, accumulator: DType = FLOAT32
) -> Array:
    """Sum over `axes`, which are non-negative and sorted, keeping the dtype of `x`.

    The n terms are listed in C order. With h = ceil(n / 2), term i + h is added to term i, which
    leaves h terms, and so on until one is left. For float32 terms, a half `accumulator` rounds each
    partial sum again. A sum of no terms is +0, and integers wrap.
    """
    return _fold(np.add, x, axes, keepdims, accumulator)


def tree_product(x: Array, axes: tuple[int, ...], *, keepdims: bool = False) -> Array:
    """Multiply over `axes` in the order of `tree_sum`. A product of no terms is 1."""
    return _fold(np.multiply, x, axes, keepdims, FLOAT32)


@quietly
def _fold(
    combine: np.ufunc, x: Array, axes: tuple[int, ...], keepdims: bool, accumulator: DType
) -> Array:
    x = np.asarray(x)
    if not axes:
        return x
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    kept_shape = [x.shape[axis] for axis in kept]
    shape = [1 if axis in axes else n for axis, n in enumerate(x.shape)] if keepdims else kept_shape
    count = math.prod(x.shape[axis] for axis in axes)
    if count == 0:
        return np.full(shape, combine.identity, x.dtype)

    rounds = accumulator in HALVES and x.dtype == FLOAT32
    terms = x.transpose(*axes, *kept).reshape(count, *kept_shape)
    partial = terms[: (count + 1) // 2].copy(order="K")
    while count > 1:
        pairs, half = count // 2, (count + 1) // 2
        front = partial[:pairs]
        combine(front, terms[half:count], out=front)
        if rounds:
            front[...] = round_to(front, accumulator)
        terms, count = partial, half
    # A copy, so that the result does not keep all the partial sums alive.
    return canonical(partial[:1].reshape(shape).copy())
