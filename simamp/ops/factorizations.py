"""Cholesky's, LU and QR, by `arithmetic.factors`."""

import numpy as np

from simamp.arithmetic import factors
from simamp.arithmetic.factors import diagonal, substitute, transposed
from simamp.arithmetic.formats import INT32, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved, Shaped, Spec
from simamp.ops.solvers import Gradients, OfMatrices, chain, or_zeros, swaps_of


def _over_transposed(b: Array, a: Array, *, upper: bool) -> Array:
    """`b` times the inverse of the transpose of the triangle `a`."""
    return transposed(substitute(a, transposed(b), upper=upper))


def _mirrored(a: Array) -> Array:
    """The symmetric matrix that has this lower triangle."""
    return np.tril(a) + transposed(np.tril(a, -1))


class Cholesky(OfMatrices):
    name = "cholesky"
    upper: bool

    def infer(self, a: Shaped) -> Spec:
        return self.square(a)

    def forward(self, on: Arithmetic, a: Array) -> Array:
        lower = factors.cholesky(transposed(a) if self.upper else a)
        if not (diagonal(lower) > 0).all():
            raise self.invalid("a matrix is not positive definite.")
        return transposed(lower) if self.upper else lower

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        upper, dy = (saved.y, transposed(dy)) if self.upper else (transposed(saved.y), dy)
        middle = _mirrored(chain(on, upper, dy)) / 2
        return _over_transposed(substitute(upper, middle, upper=True), upper, upper=True)


class Lu(OfMatrices):
    """Gives L and U in one matrix, the pivots, and the first step whose pivot is 0, or else 0."""

    name = "lu"
    pivoting: bool

    def infer(self, a: Shaped) -> tuple[Spec, Spec, Spec]:
        batch, *sides = self.sides(a)
        return Spec(a.shape, a.dtype), Spec((*batch, min(sides)), INT32), Spec(batch, INT32)

    def forward(self, on: Arithmetic, a: Array) -> tuple[Array, Array, Array]:
        if not self.pivoting and on.device.host is None:
            raise self.invalid("lu without pivoting is not implemented on the CPU.")
        packed, swaps = factors.lu(a, pivoting=self.pivoting)
        is_zero = np.insert(diagonal(packed) == 0, 0, False, -1)
        return packed, swaps + 1, is_zero.argmax(-1)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        """The rows or columns beyond the leading square first pass their share on to it."""
        packed, k, da = saved.y, min(dy.shape[-2:]), dy.copy()
        lower, upper = factors.unpacked(packed[..., :k, :k])
        lower = transposed(lower)
        by_lower = by_upper = dy[..., :k, :k]
        if dy.shape[-1] > k:
            da[..., k:] = substitute(lower, dy[..., k:], upper=True)
            by_lower = by_lower - chain(on, da[..., k:], transposed(packed[..., k:]))
        if dy.shape[-2] > k:
            da[..., k:, :] = _over_transposed(dy[..., k:, :], upper, upper=True)
            by_upper = by_upper - chain(on, transposed(packed[..., k:, :]), da[..., k:, :])
        middle = np.tril(chain(on, lower, by_lower), -1)
        middle = middle + np.triu(chain(on, by_upper, transposed(upper)))
        da[..., :k, :k] = _over_transposed(substitute(lower, middle, upper=True), upper, upper=True)
        return factors.swapped(da, saved.output(1) - 1, undo=True)


class LuUnpack(OfMatrices):
    """Gives P, L and U from the results of `lu`."""

    name = "lu_unpack"
    differentiable = 1
    fans_out = True

    def infer(self, packed: Shaped, pivots: Shaped) -> tuple[Spec, ...]:
        batch, rows, columns = self.sides(packed)
        k = min(rows, columns)
        if pivots.shape != (*batch, k):
            raise self.invalid(f"the pivots need shape {[*batch, k]}, not {list(pivots.shape)}.")
        shapes = (rows, rows), (rows, k), (k, columns)
        return tuple(Spec((*batch, *shape), packed.dtype) for shape in shapes)

    def forward(self, on: Arithmetic, packed: Array, pivots: Array) -> tuple[Array, ...]:
        identity = np.eye(rows := packed.shape[-2], dtype=packed.dtype)
        permutation = factors.swapped(identity, swaps_of(self, pivots, rows), undo=True)
        return permutation, *factors.unpacked(packed)

    def backward(self, on: Arithmetic, dys: Gradients, saved: Saved) -> Array:
        dy = or_zeros(dys, saved)
        k, gradient = min(saved.shape()[-2:]), np.zeros_like(saved.x)
        gradient[..., :k] = np.tril(dy[1], -1)
        gradient[..., :k, :] += np.triu(dy[2])
        return gradient


class Qr(OfMatrices):
    name = "qr"
    fans_out = True
    #: Q is square, even if the input is tall.
    complete: bool

    def infer(self, a: Shaped) -> tuple[Spec, Spec]:
        batch, rows, columns = self.sides(a)
        k = rows if self.complete else min(rows, columns)
        return Spec((*batch, rows, k), a.dtype), Spec((*batch, k, columns), a.dtype)

    def forward(self, on: Arithmetic, a: Array) -> tuple[Array, Array]:
        return factors.qr(a, self.infer(a)[0].shape[-1])

    def backward(self, on: Arithmetic, dys: Gradients, saved: Saved) -> Array:
        (dq, dr), q, r = or_zeros(dys, saved), saved.output(0), saved.output(1)
        k, beyond = q.shape[-1], []
        if k > r.shape[-1]:
            raise self.invalid(
                "mode 'complete' has no gradient if there are more rows than columns."
            )
        if k < r.shape[-1]:
            dq = dq + chain(on, saved.x[..., k:], transposed(dr[..., k:]))
            beyond = [chain(on, q, dr[..., k:])]
        r, dr = r[..., :k], dr[..., :k]
        middle = _mirrored(chain(on, r, transposed(dr)) - chain(on, transposed(dq), q))
        leading = _over_transposed(dq + chain(on, q, middle), r, upper=True)
        return np.concatenate([leading, *beyond], -1)
