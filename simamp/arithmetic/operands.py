"""What every model of a matrix product needs: plain stacks of matrices, and their infinities."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.compiled.interface import PackedOperands
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT64, Array, bits, canonical, quietly


@quietly
def stacked_product(
    kernel: Callable[[Array, Array, Array], Array], a: Array, b: Array, c: Array | None
) -> Array:
    """Broadcast like np.matmul around a `kernel` that takes (G, M, K), (G, K, N) and (G, M, N).

    No operand is repeated: a leading axis that only `a` has joins its rows, and one that only `b`
    has joins its columns. The kernel never sees an empty result, but may see K = 0.
    """
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])
    c = np.broadcast_to(np.zeros((), a.dtype) if c is None else c, shape)
    if c.size == 0:
        return np.empty(shape, a.dtype)

    a, b = (x.reshape((1,) * (len(shape) - x.ndim) + x.shape) for x in (a, b))
    shared = [axis for axis in range(len(batch)) if a.shape[axis] == b.shape[axis]]
    only_a = [axis for axis in range(len(batch)) if a.shape[axis] > b.shape[axis]]
    only_b = [axis for axis in range(len(batch)) if a.shape[axis] < b.shape[axis]]
    order = [*shared, *only_a, len(batch), *only_b, len(batch) + 1]
    groups = math.prod(batch[axis] for axis in shared)
    rows = math.prod(batch[axis] for axis in only_a) * shape[-2]
    columns = math.prod(batch[axis] for axis in only_b) * shape[-1]
    depth = a.shape[-1]

    result = kernel(
        a.transpose(order).reshape(groups, rows, depth),
        b.transpose(order).reshape(groups, depth, columns),
        c.transpose(order).reshape(groups, rows, columns),
    )
    restored = [order.index(axis) for axis in range(len(shape))]
    result = result.reshape([shape[axis] for axis in order]).transpose(restored)
    return canonical(np.ascontiguousarray(result))


def tiles(shape: tuple[int, ...], size: int) -> Iterator[tuple[slice, ...]]:
    """Cover `shape` with boxes of at most `size` entries, as long as can be in the last axes."""
    cuts = []
    for length in reversed(shape):
        extent = min(length, size)
        cuts.append([slice(start, start + extent) for start in range(0, length, extent)])
        size //= extent
    return itertools.product(*reversed(cuts))


def in_tile(factors: Array, tile: tuple[slice, ...]) -> Array:
    """The factors that a tile needs. K comes first, and an axis of length 1 serves every tile."""
    cuts = (cut if n > 1 else slice(None) for cut, n in zip(tile, factors.shape[1:], strict=True))
    return factors[:, *cuts]


def compiled_operands(a: Array, b: Array, step: int, min_exponent: int) -> PackedOperands | None:
    """Packed for the compiled matrix units, or None if numpy should do the work."""
    compiled = compiled_kernels(is_large=a.size * b.shape[-1] > 1 << 23)
    return compiled.pack_operands(a, b, step, min_exponent) if compiled else None


def two_to(exponents: Array) -> Array:
    """Powers of two in float64, written straight into the exponent field."""
    return ((exponents.astype(INT64) + 1023) << 52).view(FLOAT64)


def smallest(x: Array) -> float:
    """The least magnitude that is not zero, of float32 values."""
    below = ((bits(x) & np.uint32(0x7FFF_FFFF)) - np.uint32(1)).min(initial=0x7F7F_FFFF)
    return float(np.uint32(below + 1).view(FLOAT32))


def largest(x: Array) -> float:
    return float(np.abs(x).max(initial=0))


def all_finite(*arrays: Array) -> bool:
    return all(np.count_nonzero(np.isfinite(x)) == x.size for x in arrays)


def finite_part(x: Array) -> Array:
    """Replace infinities and NaNs with zero."""
    return np.where(np.isfinite(x), x, 0)


def nonfinite_terms(a: Array, b: Array) -> Array:
    """Sum only the infinite and NaN terms of each entry of a @ b, giving 0 where there are none.

    This counts them, because a BLAS may skip the zero in 0 * inf.
    """
    wild_a, wild_b = ~np.isfinite(a), ~np.isfinite(b)
    counter = FLOAT32 if a.shape[-1] < 1 << 23 else FLOAT64
    sign_a, sign_b = _sign(a).astype(counter), _sign(b).astype(counter)
    factors = wild_a.sum(-1, keepdims=True) + wild_b.sum(-2, keepdims=True)
    # Each such factor votes with the sign of its term, and abstains if the term is NaN.
    votes = (sign_a * wild_a) @ sign_b + sign_a @ (sign_b * wild_b)
    outcome = np.where(np.abs(votes) == factors, votes * np.inf, np.nan).astype(FLOAT32)
    return np.where(factors > 0, outcome, 0)


def _sign(x: Array) -> Array:
    """1 or -1, and 0 for zero and NaN."""
    return (x > 0).view(np.int8) - (x < 0).view(np.int8)
