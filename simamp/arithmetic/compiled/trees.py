"""The fused chains of `cuda.trees.Deal`, in one pass along memory."""

import numba
import numpy as np
from numba.extending import intrinsic

from simamp.arithmetic.compiled.tools import kernel
from simamp.arithmetic.formats import Array

_fma = intrinsic(
    lambda typing_context, a, b, c: (
        numba.float32(numba.float32, numba.float32, numba.float32),
        lambda context, builder, signature, arguments: builder.fma(*arguments),
    )
)


@kernel
def _advance(a: Array, b: Array, totals: Array, lane_of: Array, deals_rows: bool) -> None:
    """`b` may have one row or one column."""
    step = np.uint64(b.shape[1] > 1)
    for row in range(len(a)):
        x, y = a[row], b[row % len(b)]
        if deals_rows:
            sums = totals[lane_of[row]]
            for i in range(np.uint64(x.size)):
                sums[i] = _fma(x[i], y[i * step], sums[i])
        else:
            sums = totals[row]
            for i in range(np.uint64(x.size)):
                sums[lane_of[i]] = _fma(x[i], y[i * step], sums[lane_of[i]])


def fused_chains(a: Array, b: Array, start: Array, run: int) -> Array:
    """Of operands of one shape, either of which may be broadcast."""
    n, lanes = a.shape[-1], start.shape[-1]
    a, b, totals = a.reshape(-1, n), b.reshape(-1, n), start.reshape(-1, lanes)
    deals_rows = len(a) > 1 and abs(a.strides[0]) < abs(a.strides[1])
    if deals_rows:
        a, b, totals = a.T, b.T, totals.T
    b = b[tuple(slice(None if stride else 1) for stride in b.strides)]
    totals, lane_of = totals.copy(), np.arange(n, dtype=np.uint32) // run % np.uint32(lanes)
    _advance(_stored(a), _stored(b), totals, lane_of, deals_rows)
    return (totals.T if deals_rows else totals).reshape(start.shape)


def _stored(x: Array) -> Array:
    """Always of one kind, or numba would compile for each."""
    x = np.ascontiguousarray(x).view()
    x.flags.writeable = False
    return x
