"""Reading an operand of a product where it lies, one cache-sized panel at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from simamp.arithmetic.compiled.tools import inlined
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
    flat = np.ascontiguousarray(x.swapaxes(1, 2) if is_turned else x).reshape(groups, lines * depth)
    flat.flags.writeable = False  # Or numba would compile for each kind.
    return Stored(flat, 1, lines) if is_turned else Stored(flat, depth, 1)


@inlined
def pack(
    target: Any, width: int, source: Any, at: int, across: int, along: int, lines: int, depth: int
) -> None:
    """As (K, line). Lines that the operand lacks keep what they held: their results are dropped."""
    if across == 1 and lines >= width:
        for k in range(depth):
            for line in range(width):
                target[uint64(k * width + line)] = source[uint64(at + k * along + line)]
    else:
        for line in range(min(lines, width)):
            for k in range(depth):
                target[uint64(k * width + line)] = source[uint64(at + k * along + line * across)]
