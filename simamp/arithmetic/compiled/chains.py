"""The twin of `arithmetic.chains`."""

from typing import Any

import numpy as np
from numpy import float32, float64, int32, uint64

from simamp.arithmetic.chains import SKIPPED
from simamp.arithmetic.compiled.tools import (
    bits32,
    bits64,
    float32_from,
    float64_from,
    fma,
    frozen,
    inlined,
    kernel,
)
from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, Array, DType

_KINDS = {FLOAT32: 0, FLOAT16: 1, BFLOAT16: 2}
# How many totals advance together, to stay in the CPU's first cache.
_TILE = 1 << 11


@inlined
def _to_float16(x: Any) -> Any:
    """Next to `anchor`, float64 values lie as far apart as float16 values do next to `x`."""
    binade = float64_from(bits64(x) & 0x7FF0_0000_0000_0000)
    anchor = min(max(binade, 2.0**-14), 2.0**16) * 2.0**42
    size = (abs(x) + anchor) - anchor
    return float32(np.copysign(np.inf if size > 65504 else size, x))


@inlined
def _to_bfloat16(x: Any) -> Any:
    word = bits32(x)
    return x if x != x else float32_from(int32((word + 0x7FFF + ((word >> 16) & 1)) & -0x10000))


@inlined
def _multiply_add(kind: int, a: Any, b: Any, total: Any) -> Any:
    if kind == 1:
        return _to_float16(float64(a * b) + float64(total))
    if kind == 2:
        return _to_bfloat16(_to_bfloat16(a * b) + total)
    return fma(a, b, total)


@inlined
def _advance(kind: int, a: Array, b: Array, of_a: Array, of_b: Array, totals: Array) -> None:
    """One step of some totals."""
    for total in range(len(totals)):
        if of_a[total] != SKIPPED:
            # Unsigned, so that numba does not test for an index that counts from the end.
            x, y = uint64(of_a[total]), uint64(of_b[total])
            for i in range(totals.shape[1]):
                totals[total, i] = _multiply_add(kind, a[x, i], b[y, i], totals[total, i])


@kernel
def _chains(kind: int, a: Array, b: Array, rows: Array, result: Array) -> None:
    together = max(_TILE // result.shape[1], 1)
    for first in range(0, len(result), together):
        part = slice(first, first + together)
        for step in range(rows.shape[1]):
            of_a, of_b, totals = rows[0, step, part], rows[1, step, part], result[part]
            # A constant kind leaves no branch in the loop over columns.
            if kind == 1:
                _advance(1, a, b, of_a, of_b, totals)
            elif kind == 2:
                _advance(2, a, b, of_a, of_b, totals)
            else:
                _advance(0, a, b, of_a, of_b, totals)


def chains(a: Array, b: Array, rows: Array, dtype: DType) -> Array:
    result = np.zeros((rows.shape[2], a.shape[1]), FLOAT32)
    _chains(_KINDS[dtype], frozen(a), frozen(b), frozen(rows), result)
    return result
