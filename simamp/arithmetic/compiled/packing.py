"""Reading an operand of a product where it lies, one cache-sized panel at a time."""

# mypy: allow-untyped-calls

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import uint64

from simamp.arithmetic.compiled.tools import frozen, inlined
from simamp.arithmetic.compiled.vectors import WIDTH, Lanes
from simamp.arithmetic.formats import Array


class Stored(NamedTuple):
    """An operand, flat for each group, with its strides from line to line and along K."""

    values: Array
    across: int
    along: int


def stored(x: Array) -> Stored:
    """From (group, line, K). It is copied only if it is contiguous in neither order."""
    groups, lines, depth = x.shape
    is_turned = abs(x.strides[1]) < abs(x.strides[2])
    flat = frozen(x.swapaxes(1, 2) if is_turned else x).reshape(groups, lines * depth)
    return Stored(flat, 1, lines) if is_turned else Stored(flat, depth, 1)


@inlined
def aligned_zeros(size: int) -> Any:
    """A vector that straddles two cache lines takes twice as long to load."""
    spare = np.zeros(size + WIDTH, np.float32)
    first = WIDTH - int(spare.ctypes.data // uint64(4) % uint64(WIDTH))
    return spare[first : first + size]


@inlined
def pack(
    target: Any, width: int, source: Any, at: int, across: int, along: int, lines: int, depth: int
) -> None:
    """As (K, line). Lines that the operand lacks keep what they held: their results are dropped."""
    if across == 1 and lines >= width:  # Apart, so that the compiler knows the length.
        for k in range(depth):
            for line in range(width):
                target[uint64(k * width + line)] = source[uint64(at + k * along + line)]
    else:
        copy_panel(target, 0, width, source, at, along, across, depth, min(lines, width))


@inlined
def copy_panel(
    target: Any,
    home: int,
    pitch: int,
    source: Any,
    at: int,
    down: int,
    right: int,
    rows: int,
    columns: int,
) -> None:
    """From a matrix with the strides `down` and `right`, to rows that lie `pitch` apart."""
    if right == 1:
        for row in range(rows):
            start, end = at + row * down, home + row * pitch
            for column in range(columns):
                target[uint64(end + column)] = source[uint64(start + column)]
    elif down == 1 and min(rows, columns) >= WIDTH:
        for j in range(0, columns, WIDTH):
            for i in range(0, rows, WIDTH):
                row, column = min(i, rows - WIDTH), min(j, columns - WIDTH)  # The last overlap.
                start, end = at + row + column * right, home + row * pitch + column
                _transpose(target, source, (end, pitch, start, right))
    else:
        for column in range(columns):
            start, end = at + column * right, home + column
            for row in range(rows):
                target[uint64(end + row * pitch)] = source[uint64(start + row * down)]


def _type_transpose(_: Any, target: Any, source: Any, places: Any) -> Any:
    """A square of `WIDTH` vectors. `places` has the corner and the pitch in each of the arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def rows(kind: Any, array: Any, corner: Any, pitch: Any) -> list[Any]:
            first = builder.gep(context.make_array(kind)(context, builder, array).data, [corner])
            return [builder.gep(first, [builder.mul(pitch, pitch.type(i))]) for i in range(WIDTH)]

        sizes, half = cgutils.unpack_tuple(builder, arguments[2]), WIDTH // 2
        square = [Lanes.load(builder, row) for row in rows(source, arguments[1], *sizes[2:])]
        for _ in range(WIDTH.bit_length() - 1):
            square = [x for i in range(half) for x in square[i].interleave(square[half + i])]
        for lanes, row in zip(square, rows(target, arguments[0], *sizes[:2]), strict=True):
            lanes.store(row)

    return numba.void(target, source, places), generate


_transpose: Any = intrinsic(_type_transpose)
