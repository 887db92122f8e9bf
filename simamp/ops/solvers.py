"""Inverses, determinants and linear systems, by the factorizations of `arithmetic.factors`."""

from functools import partial, reduce

import numpy as np

from simamp.arithmetic import factors
from simamp.arithmetic.factors import diagonal, identity_like, transposed
from simamp.arithmetic.formats import FLOATS, INT32, Array
from simamp.arithmetic.sums import tree_product
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.shapes import broadcast, same_dtype, unbroadcast


def chain(on: Arithmetic, *matrices: Array) -> Array:
    """Their product, from the left."""
    return reduce(partial(on.product, "matmul"), matrices)


#: Those of an op that fans out. An unused result has none.
Gradients = tuple[Array | None, ...]


def or_zeros(dys: Gradients, saved: Saved) -> list[Array]:
    return [np.zeros_like(saved.output(i)) if dy is None else dy for i, dy in enumerate(dys)]


class OfMatrices(Op):
    """Its inputs are batches of matrices, in their last two axes."""

    def sides(self, a: Shaped) -> tuple[Shape, int, int]:
        """The batch's shape, the rows and the columns."""
        if len(a.shape) < 2 or a.dtype not in FLOATS:
            raise self.invalid(f"it needs matrices of floats, not {list(a.shape)} of {a.dtype}.")
        return a.shape[:-2], a.shape[-2], a.shape[-1]

    def square(self, a: Shaped) -> Spec:
        _, rows, columns = self.sides(a)
        if rows != columns:
            raise self.invalid(f"the matrices must be square, not {rows} by {columns}.")
        return Spec(a.shape, a.dtype)

    def solution(self, a: Shaped, b: Shaped) -> Spec:
        """Of `a @ x = b`."""
        same_dtype(self, self.square(a), b)
        batch, rows, columns = self.sides(b)
        if rows != a.shape[-1]:
            raise self.invalid(f"{a.shape[-1]} equations have a right side of {rows} rows.")
        return Spec((*broadcast(self, a.shape[:-2], batch), rows, columns), a.dtype)

    def solve(self, a: Array, b: Array) -> Array:
        packed, swaps = factors.lu(a)
        if not diagonal(packed).all():
            raise self.invalid("Input is not invertible.")
        return factors.lu_solve(packed, swaps, b)


class Inverse(OfMatrices):
    name = "inverse"

    def infer(self, a: Shaped) -> Spec:
        return self.square(a)

    def forward(self, on: Arithmetic, a: Array) -> Array:
        return self.solve(a, identity_like(a))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return _through_inverse(on, dy, saved.y)


def _through_inverse(on: Arithmetic, dy: Array, inverse: Array) -> Array:
    return -chain(on, transposed(inverse), chain(on, dy, transposed(inverse)))


class MatrixPower(OfMatrices):
    """By repeated squaring, of the inverse if `n` is negative."""

    name = "matrix_power"
    n: int

    def infer(self, a: Shaped) -> Spec:
        return self.square(a)

    def forward(self, on: Arithmetic, a: Array) -> Array:
        square, chosen = self._base(on, a), []
        for place, bit in enumerate(reversed(f"{abs(self.n):b}")):
            square = chain(on, square, square) if place else square
            chosen += [square] * int(bit)
        return chain(on, *chosen) if chosen else identity_like(a)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        if self.n == 0:
            return np.zeros_like(dy)
        base, total, term = self._base(on, saved.x), dy, dy
        for _ in range(abs(self.n) - 1):
            term = chain(on, transposed(base), term)
            total = chain(on, total, transposed(base)) + term
        return total if self.n > 0 else _through_inverse(on, total, base)

    def _base(self, on: Arithmetic, a: Array) -> Array:
        return a if self.n >= 0 else self.solve(a, identity_like(a))


def _signed_pivots(a: Array) -> Array:
    """Numbers whose product is the determinant."""
    packed, swaps = factors.lu(a)
    return np.where(swaps == np.arange(a.shape[-1]), diagonal(packed), -diagonal(packed))


def _inverse_transposed(a: Array) -> Array:
    """Not finite where there is none."""
    return factors.lu_solve(*factors.lu(a), identity_like(a), transpose=True)


def _sign_and_logarithm(on: Arithmetic, a: Array) -> tuple[Array, Array]:
    pivots, last = _signed_pivots(a), (a.ndim - 2,)
    return tree_product(np.sign(pivots), last) + 0, on.sum(on.log(np.abs(pivots)), last)


class Determinant(OfMatrices):
    """As in Paddle, the gradient at a singular matrix is 0."""

    name = "determinant"
    c_ops_name = "det"

    def infer(self, a: Shaped) -> Spec:
        return Spec(self.square(a).shape[:-2], a.dtype)

    def forward(self, on: Arithmetic, a: Array) -> Array:
        return tree_product(_signed_pivots(a), (a.ndim - 2,))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dy, y = dy[..., None, None], saved.y[..., None, None]
        return np.where(y == 0, 0, dy * y * _inverse_transposed(saved.x))


class LogDeterminant(OfMatrices):
    """The signs, stacked on the logarithms of the magnitudes."""

    name = "slogdeterminant"
    phi_name = "slogdet"

    def infer(self, a: Shaped) -> Spec:
        return Spec((2, *self.square(a).shape[:-2]), a.dtype)

    def forward(self, on: Arithmetic, a: Array) -> Array:
        return np.stack(_sign_and_logarithm(on, a))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return dy[1, ..., None, None] * _inverse_transposed(saved.x)


class LogDeterminantPair(OfMatrices):
    """The same, as two results."""

    name = "slogdet_v2"
    phi_name = "slogdet_v2"
    fans_out = True

    def infer(self, a: Shaped) -> tuple[Spec, ...]:
        return (Spec(self.square(a).shape[:-2], a.dtype),) * 2

    def forward(self, on: Arithmetic, a: Array) -> tuple[Array, Array]:
        return _sign_and_logarithm(on, a)

    def backward(self, on: Arithmetic, dys: Gradients, saved: Saved) -> Array:
        return or_zeros(dys, saved)[1][..., None, None] * _inverse_transposed(saved.x)


class Solve(OfMatrices):
    """`b` holds vectors if it is one, or is shaped like a column of `a`."""

    name = "solve"

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        if not self._has_vectors(a, b):
            return self.solution(a, b)
        return Spec(self.solution(a, Spec((*b.shape, 1), b.dtype)).shape[:-1], a.dtype)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        return self.solve(a, b[..., None])[..., 0] if self._has_vectors(a, b) else self.solve(a, b)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        a, x, shape = saved.x, saved.y, saved.shape(1)
        if self._has_vectors(*saved.inputs):
            dy, x, shape = dy[..., None], x[..., None], (*shape, 1)
        db = self.solve(transposed(a), dy)
        da = unbroadcast(on, -chain(on, db, transposed(x)), a.shape)
        return da, unbroadcast(on, db, shape).reshape(saved.shape(1))

    def _has_vectors(self, a: Shaped, b: Shaped) -> bool:
        return len(b.shape) == 1 or b.shape == a.shape[:-1]


class TriangularSolve(OfMatrices):
    name = "triangular_solve"
    upper: bool
    transpose: bool
    #: The diagonal counts as 1.
    unit: bool

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        return self.solution(a, b)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        return self._substitute(a, b, self.transpose)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        db = self._substitute(saved.x, dy, not self.transpose)
        da = -chain(on, db, transposed(saved.y))
        da = transposed(da) if self.transpose else da
        da = np.triu(da, int(self.unit)) if self.upper else np.tril(da, -int(self.unit))
        return unbroadcast(on, da, saved.shape(0)), unbroadcast(on, db, saved.shape(1))

    def _substitute(self, a: Array, b: Array, transpose: bool) -> Array:
        a = transposed(a) if transpose else a
        return factors.substitute(a, b, upper=self.upper != transpose, unit=self.unit)


class CholeskySolve(OfMatrices):
    """Takes the right side, then the factor."""

    name = "cholesky_solve"
    upper: bool

    def infer(self, b: Shaped, factor: Shaped) -> Spec:
        return self.solution(factor, b)

    def forward(self, on: Arithmetic, b: Array, factor: Array) -> Array:
        lower = self._flipped(factor)
        halfway = factors.substitute(lower, b, upper=False)
        return factors.substitute(transposed(lower), halfway, upper=True)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        factor = saved.input(1)
        db = self.forward(on, dy, factor)
        da = -chain(on, db, transposed(saved.y))
        by_factor = self._flipped(np.tril(chain(on, da + transposed(da), self._flipped(factor))))
        return unbroadcast(on, db, saved.shape(0)), unbroadcast(on, by_factor, factor.shape)

    def _flipped(self, factor: Array) -> Array:
        return transposed(factor) if self.upper else factor


def swaps_of(op: Op, pivots: Array, rows: int) -> Array:
    """Paddle's pivots count from 1."""
    if pivots.dtype != INT32 or ((pivots < 1) | (pivots > rows)).any():
        raise op.invalid(f"the pivots must be int32 values from 1 to {rows}.")
    return pivots - 1


class LuSolve(OfMatrices):
    """Takes the right side, then the results of `lu`."""

    name = "lu_solve"
    differentiable = 2
    transpose: bool

    def infer(self, b: Shaped, packed: Shaped, pivots: Shaped) -> Spec:
        return self.solution(packed, b)

    def forward(self, on: Arithmetic, b: Array, packed: Array, pivots: Array) -> Array:
        swaps = swaps_of(self, pivots, packed.shape[-2])
        return factors.lu_solve(packed, swaps, b, transpose=self.transpose)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        packed, swaps = saved.input(1), saved.input(2) - 1
        db = factors.lu_solve(packed, swaps, dy, transpose=not self.transpose)
        da = -chain(on, db, transposed(saved.y))
        da = factors.swapped(transposed(da) if self.transpose else da, swaps)
        lower, upper = map(transposed, factors.unpacked(packed))
        by_packed = np.tril(chain(on, da, upper), -1) + np.triu(chain(on, lower, da))
        return unbroadcast(on, db, saved.shape(0)), unbroadcast(on, by_packed, packed.shape)
