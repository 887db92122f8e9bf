"""Many running totals side by side, each as a GPU thread keeps it with ``total += a * b``."""

import numpy as np

from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, DType, quietly
from simamp.arithmetic.fused import fma
from simamp.arithmetic.operands import tiles
from simamp.arithmetic.rounding import round_once, round_to

# How many totals advance together, to stay in the CPU's cache.
_TILE = 1 << 14


@quietly
def chains(a: Array, b: Array, taken: Array, dtype: DType) -> Array:
    """Sum ``a * b`` over the steps of float32 arrays (row, step, lane), in totals of `dtype`.

    float32 and float16 have a fused multiply-add. bfloat16 rounds the product too. `b` may have
    one lane for all. Terms are skipped where `taken`, a (step, lane) mask, is false.
    """
    if compiled := compiled_kernels(is_large=a.size > 1 << 17):
        return compiled.chains(a, b, taken, dtype)
    b = np.broadcast_to(b, a.shape)
    result = np.zeros((len(a), a.shape[2]), FLOAT32)
    for rows, lanes in tiles(result.shape, _TILE):
        total = result[rows, lanes]
        for step in range(a.shape[1]):
            new = _multiply_add(a[rows, step, lanes], b[rows, step, lanes], total, dtype)
            np.copyto(total, new, where=taken[step, lanes])
    return result


def _multiply_add(a: Array, b: Array, total: Array, dtype: DType) -> Array:
    if dtype == FLOAT16:
        return round_once(np.add(a * b, total, dtype=FLOAT64), dtype)
    if dtype == BFLOAT16:
        return round_to(round_to(a * b, dtype) + total, dtype)
    return fma(a, b, total)


def dealt(terms: Array, lanes: int) -> Array:
    """Deal the last axis out to lanes in turn: (..., step, lane). Zeros fill the last step."""
    *lead, count = terms.shape
    if missing := -count % lanes:
        terms = np.concatenate([terms, np.zeros((*lead, missing), terms.dtype)], -1)
    return terms.reshape(*lead, -1, lanes)
