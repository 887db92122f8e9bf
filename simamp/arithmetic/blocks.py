"""Elementwise work in pieces that stay in the CPU's cache."""

from collections.abc import Callable

import numpy as np

from simamp.arithmetic.formats import Array, DType

_BLOCK = 1 << 14
_STRIP = 64


def map_blocks(function: Callable[..., Array], dtype: DType, *operands: Array) -> Array:
    """Apply an elementwise `function`, which gives `dtype`, to operands of one shape.

    It sees one-dimensional pieces. A chain of numpy calls runs several times faster on those than
    on a large array, and its temporaries stay small.
    """
    shape, size = operands[0].shape, operands[0].size
    flat = [np.asarray(operand).reshape(-1) for operand in operands]
    if size <= _BLOCK:
        return function(*flat).reshape(shape)
    result = np.empty(size, dtype)
    for start in range(0, size, _BLOCK):
        block = slice(start, start + _BLOCK)
        result[block] = function(*(operand[block] for operand in flat))
    return result.reshape(shape)


def unrepeated(x: Array) -> Array:
    """Each axis along which `x` was broadcast goes back to length 1."""
    return x[tuple(slice(None if stride else 1) for stride in x.strides)]


def contiguous(x: Array) -> Array:
    """As `np.ascontiguousarray`, which misses the cache on every element of a large transpose."""
    if x.size <= _BLOCK * _STRIP or x.strides[-1] == x.itemsize:
        return np.ascontiguousarray(x)
    result = np.empty(x.shape, x.dtype)
    for start in range(0, x.shape[-1], _STRIP):
        result[..., start : start + _STRIP] = x[..., start : start + _STRIP]
    return result
