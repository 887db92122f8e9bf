"""The twin of `arithmetic.chains`."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy import float32, float64, int32

from simamp.arithmetic.compiled.tools import (
    bits32,
    bits64,
    float32_from,
    float64_from,
    inlined,
    kernel,
)
from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, Array, DType

_KINDS = {FLOAT32: 0, FLOAT16: 1, BFLOAT16: 2}

_fma: Any = intrinsic(
    lambda typing_context, a, b, c: (
        numba.float32(*[numba.float32] * 3),
        lambda context, builder, signature, arguments: builder.fma(*arguments),
    )
)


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
    return _fma(a, b, total)


@inlined
def _advance(kind: int, a: Array, b: Array, taken: Array, totals: Array) -> None:
    if len(b) == 1:
        factor = b[0]
        for i in range(len(a)):
            total = totals[i]
            new = _multiply_add(kind, a[i], factor, total)
            totals[i] = new if taken[i] else total
    else:
        for i in range(len(a)):
            total = totals[i]
            new = _multiply_add(kind, a[i], b[i], total)
            totals[i] = new if taken[i] else total


@kernel
def _chains(kind: int, a: Array, b: Array, taken: Array, result: Array) -> None:
    for row in range(a.shape[0]):
        for step in range(a.shape[1]):
            x, y, mask, totals = a[row, step], b[row, step], taken[step], result[row]
            # A constant kind leaves no branch in the loop over lanes.
            if kind == 1:
                _advance(1, x, y, mask, totals)
            elif kind == 2:
                _advance(2, x, y, mask, totals)
            else:
                _advance(0, x, y, mask, totals)


def chains(a: Array, b: Array, taken: Array, dtype: DType) -> Array:
    result = np.zeros((len(a), a.shape[2]), FLOAT32)
    _chains(_KINDS[dtype], _frozen(a), _frozen(b), _frozen(taken), result)
    return result


def _frozen(x: Array) -> Array:
    """Contiguous and read-only, so that one compiled version serves every call."""
    x = np.ascontiguousarray(x).view()
    x.flags.writeable = False
    return x
