"""Factorizations and substitution for batches of matrices, in an order that is written out.

Each goes through the columns from the left, in the dtype that it is given. A step takes one outer
product away from what remains, so no sum is left for a library to order.
"""

import numpy as np

from simamp.arithmetic.formats import INT64, Array
from simamp.arithmetic.sums import tree_sum


def transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def diagonal(a: Array) -> Array:
    return a.diagonal(0, -2, -1)


def identity_like(a: Array) -> Array:
    return np.broadcast_to(np.eye(a.shape[-2], a.shape[-1], dtype=a.dtype), a.shape)


def lu(a: Array, *, pivoting: bool = True) -> tuple[Array, Array]:
    """L and U in one matrix, and the row that each step swapped with its own, counted from 0.

    The pivot is the first of the largest magnitudes in its column. A zero one eliminates nothing.
    """
    a = a.copy()
    swaps = np.zeros((*a.shape[:-2], min(a.shape[-2:])), INT64)
    for k in range(swaps.shape[-1]):
        swaps[..., k] = k + (np.abs(a[..., k:, k]).argmax(-1) if pivoting else 0)
        _swap_rows(a, k, swaps[..., k])
        pivot = a[..., k, k, None]
        a[..., k + 1 :, k] /= np.where(pivot == 0, 1, pivot)
        a[..., k + 1 :, k + 1 :] -= a[..., k + 1 :, k, None] * a[..., None, k, k + 1 :]
    return a, swaps


def unpacked(packed: Array) -> tuple[Array, Array]:
    """L, whose diagonal is 1, and U."""
    steps = min(packed.shape[-2:])
    lower = packed[..., :steps]
    return np.tril(lower, -1) + identity_like(lower), np.triu(packed[..., :steps, :])


def swapped(b: Array, swaps: Array, *, undo: bool = False) -> Array:
    """`b` after the row swaps of `lu`."""
    b = _for_each(b, swaps.shape[:-1])
    for k in range(swaps.shape[-1])[:: -1 if undo else 1]:
        _swap_rows(b, k, np.broadcast_to(swaps[..., k], b.shape[:-2]))
    return b


def lu_solve(packed: Array, swaps: Array, b: Array, *, transpose: bool = False) -> Array:
    if transpose:
        b = substitute(transposed(packed), b, upper=False)
        return swapped(substitute(transposed(packed), b, upper=True, unit=True), swaps, undo=True)
    b = substitute(packed, swapped(b, swaps), upper=False, unit=True)
    return substitute(packed, b, upper=True)


def substitute(a: Array, b: Array, *, upper: bool, unit: bool = False) -> Array:
    """Solve `a @ x = b`, reading one triangle of `a`. With `unit`, its diagonal counts as 1."""
    x = _for_each(b, a.shape[:-2])
    for k in range(a.shape[-1])[:: -1 if upper else 1]:
        if not unit:
            x[..., k, :] /= a[..., k, k, None]
        rest = slice(k) if upper else slice(k + 1, None)
        x[..., rest, :] -= a[..., rest, k, None] * x[..., None, k, :]
    return x


def cholesky(a: Array) -> Array:
    """L, from the lower triangle. Unless `a` is positive definite, its diagonal has a 0 or NaN."""
    a = a.copy()
    for k in range(a.shape[-1]):
        a[..., k, k] = np.sqrt(a[..., k, k])
        a[..., k + 1 :, k] /= a[..., k, k, None]
        a[..., k + 1 :, k + 1 :] -= a[..., k + 1 :, k, None] * a[..., None, k + 1 :, k]
    return np.tril(a)


def qr(a: Array, columns: int) -> tuple[Array, Array]:
    """That many columns of Q and rows of R, by Householder's reflections with LAPACK's signs."""
    r, mirrors = a.copy(), []
    for k in range(min(a.shape[-2:])):
        column = r[..., k:, k, None]
        head = column[..., :1, :]
        is_done = ~column[..., 1:, :].any(-2, keepdims=True)
        # Scaling by a power of two is exact, and keeps the squares in range.
        _, exponent = np.frexp(np.abs(column).max(-2, keepdims=True))
        length = np.ldexp(np.sqrt(_column_sums(np.square(np.ldexp(column, -exponent)))), exponent)
        image = np.where(head < 0, length, -length)
        normal = np.where(is_done, 0, column / (head - image))
        normal[..., 0, :] = 1
        mirrors.append((normal, np.where(is_done, 0, (image - head) / image)))
        _reflect(r[..., k:, k:], *mirrors[-1])
    q = _for_each(np.eye(a.shape[-2], columns, dtype=a.dtype), a.shape[:-2])
    for k, mirror in reversed(list(enumerate(mirrors))):
        _reflect(q[..., k:, k:], *mirror)
    return q, np.triu(r[..., :columns, :])


def _reflect(a: Array, normal: Array, weight: Array) -> None:
    a -= normal * (weight * _column_sums(normal * a))


def _column_sums(a: Array) -> Array:
    return tree_sum(a, (a.ndim - 2,), keepdims=True)


def _for_each(b: Array, batch: tuple[int, ...]) -> Array:
    """A copy to work in, broadcast against `batch`."""
    return np.broadcast_to(b, (*np.broadcast_shapes(batch, b.shape[:-2]), *b.shape[-2:])).copy()


def _swap_rows(a: Array, row: int, others: Array) -> None:
    at = np.asarray(others)[..., None, None]
    theirs = np.take_along_axis(a, at, -2)
    np.put_along_axis(a, at, a[..., row, None, :].copy(), -2)
    a[..., row, None, :] = theirs
