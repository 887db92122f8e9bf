"""The matrix product off the matrix unit: each entry is a chain of fused multiply-adds along K.

numpy has no fused multiply-add. But float64 holds a product of float32 values exactly, and to round
a sum to float64 and then to float32 differs from one rounding only if the first lands on a tie of
the second. So the chain runs in float64, and only the steps that met a tie are checked.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from simamp.arithmetic.blocks import contiguous
from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT32, Array, bits
from simamp.arithmetic.fused import fma, multiply_exactly
from simamp.arithmetic.operands import in_tile, smallest, stacked_product, tiles

# How many entries advance together, and how many products are held, to stay in the CPU's cache.
_TILE = 1 << 14
_HELD = 1 << 15
# The 29 bits that float32 lacks, shifted to the top of a word, when they hold exactly a half.
_TIE = -(1 << 31)
_SMALLEST_NORMAL = 2.0**-126


def fused_product(a: Array, b: Array, c: Array | None = None) -> Array:
    """``a @ b + c`` for float32 arrays. Each entry starts from `c`, or +0, and follows IEEE 754."""
    return stacked_product(_product, a, b, c)


def _product(a: Array, b: Array, c: Array) -> Array:
    if compiled := compiled_kernels(is_large=a.size * b.shape[-1] > 1 << 24):
        return compiled.fused_product(a, b, c)

    # K goes first. numpy's loops are quick only along the last axis, so the longest goes there.
    order = sorted(range(3), key=c.shape.__getitem__)
    axes = (0, *(axis + 1 for axis in order))
    left = contiguous(a.transpose(2, 0, 1)[:, :, :, None].transpose(axes))
    right = contiguous(b.transpose(1, 0, 2)[:, :, None, :].transpose(axes))
    chain: Callable[[Array, Array, Array], Array] = _unfused_chain
    if not multiply_exactly(a, b):
        left, right = left.astype(FLOAT64), right.astype(FLOAT64)
        chain = partial(_chain, underflows=smallest(a) * smallest(b) < _SMALLEST_NORMAL)

    result = c.copy()
    target = result.transpose(order)
    for tile in tiles(target.shape, _TILE):
        target[tile] = chain(in_tile(left, tile), in_tile(right, tile), target[tile])
    return result


def _unfused_chain(left: Array, right: Array, start: Array) -> Array:
    total, steps = start.copy(), max(1, _HELD // start.size)
    for first in range(0, len(left), steps):
        some = slice(first, first + steps)
        for product in np.multiply(left[some], right[some], order="C"):
            total += product
    return total


def _chain(left: Array, right: Array, start: Array, underflows: bool) -> Array:
    """For one tile, a few steps at a time. `totals[k]` is the running value before step k."""
    steps = max(1, min(len(left), _HELD // start.size))
    totals = np.empty((steps + 1, *start.shape), FLOAT32)
    totals[0] = start
    for first in range(0, len(left), steps):
        x, y = left[first : first + steps], right[first : first + steps]
        sums = np.multiply(x, y, order="C")
        for k, wide in enumerate(sums):
            wide += totals[k]
            totals[k + 1] = wide
        ties = _ties(sums, underflows)
        if ties.size and _rounded_wrongly(x, y, totals, np.unravel_index(ties, sums.shape)):
            for k in range(len(x)):
                totals[k + 1] = fma(x[k].astype(FLOAT32), y[k].astype(FLOAT32), totals[k])
        totals[0] = totals[len(x)]
    total: Array = totals[0]
    return total


def _ties(sums: Array, underflows: bool) -> Array:
    """The flat indices of all sums that may lie halfway between float32 values. Spoils `sums`."""
    words = sums.reshape(-1).view(INT32)
    if underflows:  # Subnormals have their ties at other bits.
        sums[(np.abs(sums) < _SMALLEST_NORMAL) & (sums != 0)] = 1 + 2.0**-24
    words <<= 3
    return np.flatnonzero(words == _TIE) // 2 if words.min() == _TIE else words[:0]


def _rounded_wrongly(x: Array, y: Array, totals: Array, at: tuple[Array, ...]) -> bool:
    left, right = (factor[at].astype(FLOAT32) for factor in np.broadcast_arrays(x, y))
    return bool((bits(fma(left, right, totals[at])) != bits(totals[1:][at])).any())
