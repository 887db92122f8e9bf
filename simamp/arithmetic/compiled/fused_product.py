"""Chains of fused multiply-adds, blocked as a BLAS is, but never out of order along K."""

# mypy: allow-untyped-calls

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32

from simamp.arithmetic.compiled.packing import aligned_zeros, pack, stored
from simamp.arithmetic.compiled.tools import kernel
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.threads import in_parallel

# A block of results that stays in the CPU's registers.
_ROWS, _LANES = 6, 16
# A band of rows and a stretch of K that stay in its cache.
_BAND, _STRETCH = 32 * _ROWS, 256
_WORK_FOR_A_THREAD = 1 << 24


def fused_product(a: Array, b: Array, c: Array) -> Array:
    """Of (G, M, K), (G, K, N) and (G, M, N)."""
    groups, rows, columns = c.shape
    if 2 * _padded(columns, rows) < _padded(rows, columns):
        return fused_product(b.swapaxes(1, 2), a.swapaxes(1, 2), c.swapaxes(1, 2)).swapaxes(1, 2)
    result = np.zeros((groups, rows + -rows % _ROWS, columns + -columns % _LANES), FLOAT32)
    result[:, :rows, :columns] = c
    depth, tasks = a.shape[2], groups * -(-rows // _BAND)
    arguments = *stored(a), *stored(b.swapaxes(1, 2)), result, rows, depth, columns
    most = result.size * depth // _WORK_FOR_A_THREAD
    in_parallel(lambda share, shares: _bands(*arguments, share, tasks, shares), min(tasks, most))
    return result[:, :rows, :columns]


def _padded(rows: int, columns: int) -> int:
    return (rows + -rows % _ROWS) * (columns + -columns % _LANES)


def _emit_block(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Written in LLVM's own vectors, because its vectorizer would not keep a block in registers."""
    left, right, result = (
        context.make_array(kind)(context, builder, array).data
        for kind, array in zip(signature.args[:3], arguments, strict=False)
    )
    corner, width, depth = arguments[3:]
    vector = ir.VectorType(ir.FloatType(), _LANES)
    fma = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fma.v{_LANES}f32"
    )

    def address(base: Any, index: Any, scale: int, offset: Any) -> Any:
        return builder.gep(base, [builder.add(builder.mul(index, index.type(scale)), offset)])

    def as_vector(pointer: Any) -> Any:
        return builder.bitcast(pointer, vector.as_pointer())

    def spread(value: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))

    homes = [as_vector(address(result, width, row, corner)) for row in range(_ROWS)]
    totals = [cgutils.alloca_once_value(builder, builder.load(home, align=4)) for home in homes]
    with cgutils.for_range(builder, depth) as loop:
        k = loop.index
        y = builder.load(as_vector(address(right, k, _LANES, k.type(0))), align=4)
        for row, total in enumerate(totals):
            x = spread(builder.load(address(left, k, _ROWS, k.type(row))))
            builder.store(builder.call(fma, [x, y, builder.load(total)]), total)
    for home, total in zip(homes, totals, strict=True):
        builder.store(builder.load(total), home, align=4)


#: Advances the block at the flat index `corner` of `result` through `depth` packed products.
_advance: Any = intrinsic(
    lambda typing_context, left, right, result, corner, width, depth: (
        numba.void(left, right, result, numba.intp, numba.intp, numba.intp),
        _emit_block,
    )
)


@kernel
def _bands(
    a: Array,
    a_across: int,
    a_along: int,
    b: Array,
    b_across: int,
    b_along: int,
    result: Array,
    rows: int,
    depth: int,
    columns: int,
    first: int,
    tasks: int,
    stride: int,
) -> None:
    longest, width = min(depth, _STRETCH), result.shape[2]
    left = np.zeros((min(_BAND, result.shape[1]) // _ROWS, longest * _ROWS), float32)
    right = aligned_zeros(longest * _LANES)
    for task in range(first, tasks, stride):
        group, band = divmod(task, -(-rows // _BAND))
        x, y, totals = a[group], b[group], result[group]
        tops = range(band * _BAND, min((band + 1) * _BAND, rows), _ROWS)
        for k in range(0, depth, _STRETCH):
            length = min(_STRETCH, depth - k)
            for block, row in enumerate(tops):
                at = row * a_across + k * a_along
                pack(left[block], _ROWS, x, at, a_across, a_along, rows - row, length)
            for column in range(0, columns, _LANES):
                at = column * b_across + k * b_along
                pack(right, _LANES, y, at, b_across, b_along, columns - column, length)
                for block, row in enumerate(tops):
                    _advance(left[block], right, totals, row * width + column, width, length)
