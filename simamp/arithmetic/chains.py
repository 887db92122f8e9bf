"""Many running totals side by side, each as a GPU thread keeps it with ``total += a * b``."""

import numpy as np

from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.convolution import portions
from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, DType, quietly
from simamp.arithmetic.fused import fma, multiply_exactly
from simamp.arithmetic.rounding import round_once, round_to

SKIPPED = -1
# How many totals advance together, to stay in the CPU's cache.
_TILE = 1 << 14


@quietly
def chains(a: Array, b: Array, rows: Array, dtype: DType) -> Array:
    """Sum products of the rows of two float32 matrices, in totals of `dtype`: (total, column).

    `rows` is (2, step, total): which row of `a`, and which of `b`, a total takes at each step. It
    skips a step whose row of `a` is `SKIPPED`. float32 and float16 have a fused multiply-add.
    bfloat16 rounds the product too.
    """
    if compiled := compiled_kernels(is_large=rows[0].size * a.shape[1] > 1 << 17):
        return compiled.chains(a, b, rows, dtype)
    result = np.zeros((rows.shape[2], a.shape[1]), FLOAT32)
    is_unfused = dtype == FLOAT32 and multiply_exactly(a, b)
    for part in portions(*result.shape, _TILE):
        total = result[part]
        for of_a, of_b in zip(*rows[:, :, part], strict=True):
            x, y = a.take(of_a, 0), b.take(of_b, 0)
            new = x * y + total if is_unfused else _multiply_add(x, y, total, dtype)
            np.copyto(total, new, where=of_a[:, None] != SKIPPED)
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
