"""The few shapes that the sums of CUDA kernels are made of. Each works along the last axis.

A kernel deals a row to its threads, here called lanes. Each lane chains its own terms, and the
lanes' sums then meet in a tree. Missing terms count as zero.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.compiled.interface import CompiledKernels
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.arithmetic.fused import fma
from simamp.arithmetic.promotion import on_plain_arrays

#: The lanes that run in step, and can add each other's values without going through memory.
WARP = 32
#: Up to this many terms, numpy adds them about as fast as a compiled kernel is called.
_FEW = 1 << 13
_MANY = 1 << 18


def floor2(n: int) -> int:
    """The power of two at or below `n`, and at least 1."""
    return 1 << max(n.bit_length() - 1, 0)


def ceil2(n: int) -> int:
    """The power of two at or above `n`."""
    return 1 << max(n - 1, 0).bit_length()


def up(a: int, b: int) -> int:
    """`a / b`, rounded up."""
    return -(-a // b)


def widest_run(n: int) -> int:
    """How many elements a lane loads at once, where they must divide `n`."""
    return 4 if n % 4 == 0 else 2 if n % 2 == 0 else 1


class Deal(NamedTuple):
    """Element `i` goes to lane `(i // run) % lanes`. Each lane keeps its elements in order."""

    lanes: int
    run: int = 1

    @on_plain_arrays
    def chain(self, x: Array, start: Array | None = None) -> Array:
        """Each lane's `((start + x0) + x1) + ...`."""
        totals = self._totals(x, start)
        if totals.dtype == FLOAT32 and (compiled := _compiled_for(x)):
            # A product with 1 is exact.
            ones = np.broadcast_to(np.float32(1), x.shape)
            return compiled.fused_chains(x, ones, totals, self.run)
        for turn in self._turns(x.shape[-1]):
            terms = x[..., turn]
            busy = totals[..., : terms.shape[-1]]
            busy += terms
        return totals

    @on_plain_arrays
    def fused_chain(self, a: Array, b: Array, start: Array | None = None) -> Array:
        """Each lane's chain of `a * b`, with one rounding a step. `b` is broadcast to `a`."""
        totals, b = self._totals(a, start), np.broadcast_to(b, a.shape)
        if compiled := compiled_kernels(is_large=a.size > _MANY):
            return compiled.fused_chains(a, b, totals, self.run)
        for turn in self._turns(a.shape[-1]):
            factors = a[..., turn]
            busy = totals[..., : factors.shape[-1]]
            busy[...] = fma(factors, b[..., turn], busy)
        return totals

    def _totals(self, x: Array, start: Array | None) -> Array:
        if start is not None:
            return start.copy(order="K")
        # Laid out like `x`, so that the sums of a matrix's columns also run along memory.
        return np.zeros_like(x, shape=(*x.shape[:-1], self.lanes))

    def _turns(self, n: int) -> Iterator[slice]:
        """The elements that the lanes take next, one each."""
        for first in range(0, n, self.lanes * self.run):
            for offset in range(first, min(first + self.run, n)):
                yield slice(offset, first + self.lanes * self.run, self.run)


def _compiled_for(x: Array) -> CompiledKernels | None:
    """For many short rows, on which numpy's loops are slow."""
    suits = type(x) is np.ndarray and x.dtype == FLOAT32 and x.size > _FEW and x.ndim > 1
    return compiled_kernels(x.size > _MANY) if suits and x.flags.c_contiguous else None


def _is_tree(x: Array) -> bool:
    return 1 < x.shape[-1] == floor2(x.shape[-1])


def groups(x: Array, size: int) -> Array:
    """Cut the last axis into groups of neighbours, which become a new last axis."""
    return x.reshape(*x.shape[:-1], x.shape[-1] // size, size)


def across(x: Array, size: int) -> Array:
    """As `groups`, but the new last axis runs across the groups: `x[j], x[j + size], ...`."""
    return groups(x, size).swapaxes(-1, -2)


def chain(x: Array) -> Array:
    """`(x0 + x1) + x2 ...`, in order."""
    if x.shape[-1] ** 2 >= x.size:
        return np.cumsum(x, -1)[..., -1]
    total = x[..., 0]
    for index in range(1, x.shape[-1]):
        total = total + x[..., index]
    return total


def halve(x: Array, until: int) -> Array:
    """Fold in half and add, down to `until` values or fewer."""
    while (half := x.shape[-1] // 2) >= until:
        x = x[..., :half] + x[..., half:]
    return x


def fold(x: Array) -> Array:
    """Fold in half and add, down to a single value."""
    if _is_tree(x) and (compiled := _compiled_for(x)):
        return compiled.tree(x, of_neighbours=False)
    return halve(x, 1)[..., 0]


def pairs(x: Array) -> Array:
    """Add neighbours, until one value is left."""
    if _is_tree(x) and (compiled := _compiled_for(x)):
        return compiled.tree(x, of_neighbours=True)
    while x.shape[-1] > 1:
        x = x[..., ::2] + x[..., 1::2]
    return x[..., 0]


# The ways in which a block of several warps adds up its lanes.


def fold_twice(lanes: Array) -> Array:
    return fold(fold(groups(lanes, WARP)))


def fold_then_pairs(lanes: Array) -> Array:
    """A block of one warp takes only pairs."""
    return pairs(lanes if lanes.shape[-1] <= WARP else fold(groups(lanes, WARP)))


def pairs_then_chain(lanes: Array) -> Array:
    return chain(pairs(groups(lanes, WARP)))


def by_skew(rows: Array, run: int, lanes_of: Callable[[Array, int], Array]) -> Array:
    """Call `lanes_of(some_rows, skew)` on the rows of a matrix, and put the results in order.

    Loads of `run` elements must be aligned, so a kernel treats a row by its skew: how far past a
    multiple of `run` it starts in the tensor.
    """
    count, n = rows.shape
    if count == 1 or n % run == 0:
        return lanes_of(rows, 0)
    parts = [lanes_of(rows[row::run], row * n % run) for row in range(min(run, count))]
    lanes = np.empty_like(parts[0], shape=(count, parts[0].shape[1]))
    for row, part in enumerate(parts):
        lanes[row::run] = part
    return lanes
