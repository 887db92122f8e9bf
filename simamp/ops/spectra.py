"""Singular values and eigenvalues, and what rests on them. These come from numpy's LAPACK."""

import numpy as np

from simamp.arithmetic.factors import identity_like, transposed
from simamp.arithmetic.formats import INT32, INT64, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved, Shaped, Spec
from simamp.ops.shapes import broadcast, same_dtype
from simamp.ops.solvers import Gradients, OfMatrices, chain, or_zeros


class Spectral(OfMatrices):
    same_bits_everywhere = False

    def finite(self, a: Array) -> Array:
        """On anything else, LAPACK may never return."""
        if not np.isfinite(a).all():
            raise self.invalid("a matrix holds an infinity or a NaN.")
        return a

    def svd(self, a: Array, *, full: bool = False) -> tuple[Array, Array, Array]:
        u, s, vh = np.linalg.svd(self.finite(a), full_matrices=full)
        return u, s, vh


def _over_gaps(a: Array, values: Array) -> Array:
    """Divide element (i, j) by value j less value i. It is 0 where those are equal."""
    gaps = values[..., None, :] - values[..., None]
    return np.where(gaps == 0, 0, a / gaps)


class Svd(Spectral):
    name = "svd"
    fans_out = True
    #: Both sets of vectors are square.
    full: bool

    def infer(self, a: Shaped) -> tuple[Spec, ...]:
        batch, rows, columns = self.sides(a)
        k = min(rows, columns)
        shapes = (rows, rows if self.full else k), (k,), (columns if self.full else k, columns)
        return tuple(Spec((*batch, *shape), a.dtype) for shape in shapes)

    def forward(self, on: Arithmetic, a: Array) -> tuple[Array, ...]:
        return self.svd(a, full=self.full)

    def backward(self, on: Arithmetic, dys: Gradients, saved: Saved) -> Array:
        dy = or_zeros(dys, saved)
        s = saved.output(1)
        k = s.shape[-1]
        u, du = saved.output(0)[..., :k], dy[0][..., :k]
        v, dv = (transposed(vh[..., :k, :]) for vh in (saved.output(2), dy[2]))

        def through(own: Array, gradient: Array, other: Array) -> Array:
            """What one set of vectors adds: by turning within its span, and by leaving it."""
            within = chain(on, transposed(own), gradient)
            turning = _over_gaps(within - transposed(within), s * s) * s[..., None, :]
            leaving = gradient - chain(on, own, within)
            leaving = np.where(leaving == 0, 0, leaving / s[..., None, :])
            return chain(on, chain(on, own, turning) + leaving, transposed(other))

        stretching = chain(on, u * dy[1][..., None, :], transposed(v))
        return stretching + through(u, du, v) + transposed(through(v, dv, u))


class SingularValues(Spectral):
    name = "svdvals"

    def infer(self, a: Shaped) -> Spec:
        batch, *sides = self.sides(a)
        return Spec((*batch, min(sides)), a.dtype)

    def forward(self, on: Arithmetic, a: Array) -> Array:
        return np.linalg.svd(self.finite(a), compute_uv=False)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        u, _, vh = self.svd(saved.x)
        return chain(on, u * dy[..., None, :], vh)


class Eigen(Spectral):
    """Gives the eigenvalues of a symmetric matrix in rising order, and then its vectors."""

    #: Which triangle is read.
    upper: bool

    def infer(self, a: Shaped) -> tuple[Spec, Spec]:
        return Spec(a.shape[:-1], a.dtype), self.square(a)

    def forward(self, on: Arithmetic, a: Array) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(self.finite(np.tril(transposed(a) if self.upper else a)))
        return values, vectors


class Eigenvalues(Eigen):
    name = "eigvalsh"

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        vectors = saved.output(1)
        return chain(on, vectors * dy[..., None, :], transposed(vectors))


class Eigenpairs(Eigen):
    name = "eigh"
    fans_out = True

    def backward(self, on: Arithmetic, dys: Gradients, saved: Saved) -> Array:
        """Symmetric, as in Paddle, though `forward` reads only one triangle."""
        dy = or_zeros(dys, saved)
        values, vectors = saved.output(0), saved.output(1)
        within = chain(on, transposed(vectors), dy[1])
        middle = _over_gaps((within - transposed(within)) * 0.5, values)
        middle = middle + identity_like(middle) * dy[0][..., None, :]
        return chain(on, vectors, middle, transposed(vectors))


class LeastSquares(Spectral):
    """Gives the shortest solution, its squared residuals, the rank and the singular values."""

    name = "lstsq"
    differentiable = 0
    #: Singular values up to this share of the largest count as 0.
    cutoff: float
    #: If not, or unless there are more equations than unknowns, they are empty.
    with_residuals: bool

    def infer(self, a: Shaped, b: Shaped) -> tuple[Spec, ...]:
        same_dtype(self, a, b)
        (batch, rows, columns), (*leading, systems) = self.sides(a), self.sides(b)
        if leading != [batch, rows]:
            raise self.invalid(f"the shapes {list(a.shape)} and {list(b.shape)} do not fit.")
        return (
            Spec((*batch, columns, systems), a.dtype),
            Spec((*batch, systems) if self.with_residuals and rows > columns else (0,), a.dtype),
            Spec(batch, INT32),
            Spec((*batch, min(rows, columns)), a.dtype),
        )

    def forward(self, on: Arithmetic, a: Array, b: Array) -> tuple[Array, ...]:
        u, s, vh = self.svd(a)
        counts = s > self.cutoff * s[..., :1]
        x = transposed(vh) @ (np.where(counts, 1 / s, 0)[..., None] * (transposed(u) @ b))
        residuals = on.sum(np.square(a @ x - b), (a.ndim - 2,))
        if not (self.with_residuals and a.shape[-2] > a.shape[-1]):
            residuals = np.empty(0, a.dtype)
        return x, residuals, counts.sum(-1), s


class Rank(Spectral):
    """How many singular values exceed a tolerance. By default, that is the rounding error."""

    name = "matrix_rank"
    differentiable = 0
    symmetric: bool
    tolerance: float | None = None

    def infer(self, a: Shaped, *tolerances: Shaped | None) -> Spec:
        batch = self.sides(self.square(a) if self.symmetric else a)[0]
        return Spec(broadcast(self, batch, *(x.shape for x in tolerances if x is not None)), INT64)

    def forward(self, on: Arithmetic, a: Array, *tolerances: Array | None) -> Array:
        s = np.linalg.svd(self.finite(a), compute_uv=False, hermitian=self.symmetric)
        error = on.constant(float(np.finfo(a.dtype).eps) * max(a.shape[-2:]))
        absolute, relative = self.bounds(on, error, *tolerances)
        floor = np.maximum(absolute, relative * s.max(-1, initial=0))
        return np.asarray((s > floor[..., None]).sum(-1))

    def bounds(self, on: Arithmetic, error: Array, *given: Array | None) -> tuple[Array, Array]:
        """The absolute tolerance, and that relative to the largest singular value."""
        absolute, relative = (*given, None, None)[:2]
        if absolute is None and self.tolerance is None:
            return on.constant(0), error
        if absolute is None:
            absolute = on.constant(self.tolerance or 0)
        return absolute, on.constant(0) if relative is None else relative


class RankAbove(Rank):
    """The tolerance is the second input."""

    name = "matrix_rank_tol"


class RankAboveBoth(Rank):
    """Takes an absolute tolerance and a relative one. If neither is set, the default applies."""

    name = "matrix_rank_atol_rtol"

    def bounds(self, on: Arithmetic, error: Array, *given: Array | None) -> tuple[Array, Array]:
        absolute, relative = super().bounds(on, error, *given)
        return absolute, np.where(absolute == 0, error, 0) if given[1] is None else relative
