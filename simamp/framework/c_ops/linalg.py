"""Linear algebra, and the rarer products."""

from collections.abc import Sequence

from simamp.framework.arguments import Scalar, deliver, number
from simamp.framework.tensor import Tensor, run
from simamp.ops import factorizations, multilinear, solvers, spectra

__all__ = [
    "addmm", "addmm_", "baddbmm", "baddbmm_", "bilinear", "cholesky", "cholesky_solve", "cross",
    "det", "eigh", "eigvalsh", "inverse", "kron", "lstsq", "lu", "lu_solve", "lu_unpack",
    "matrix_power", "matrix_rank", "matrix_rank_atol_rtol", "matrix_rank_tol", "multi_dot", "qr",
    "slogdet", "slogdet_v2", "solve", "svd", "svdvals", "triangular_solve",
]  # fmt: skip

#: What `cross` gets in place of no axis.
_NO_AXIS = 9


def _delivered(results: Sequence[Tensor], out: Sequence[Tensor] | None) -> tuple[Tensor, ...]:
    return tuple(results if out is None else map(deliver, results, out))


def _is_upper(triangle: str) -> bool:
    if triangle not in ("L", "U"):
        raise ValueError(f"(InvalidArgument) UPLO must be 'L' or 'U', not {triangle!r}.")
    return triangle == "U"


def addmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    return run(multilinear.AddMatmul(beta, alpha), input, x, y)


def addmm_(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    return run.in_place(multilinear.AddMatmul(beta, alpha), input, x, y)


def baddbmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    return run(multilinear.AddBmm(beta, alpha), input, x, y)


def baddbmm_(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    return run.in_place(multilinear.AddBmm(beta, alpha), input, x, y)


def multi_dot(x: Sequence[Tensor]) -> Tensor:
    return run(multilinear.MultiDot(), *x)


def bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return run(multilinear.Bilinear(), x, y, weight, bias)


def kron(x: Tensor, y: Tensor) -> Tensor:
    return run(multilinear.Kron(), x, y)


def cross(x: Tensor, y: Tensor, axis: int = _NO_AXIS) -> Tensor:
    return run(multilinear.Cross(None if axis == _NO_AXIS else axis), x, y)


def inverse(x: Tensor) -> Tensor:
    return run(solvers.Inverse(), x)


def matrix_power(x: Tensor, n: int) -> Tensor:
    return run(solvers.MatrixPower(n), x)


def det(x: Tensor) -> Tensor:
    return run(solvers.Determinant(), x)


def slogdet(x: Tensor) -> Tensor:
    return run(solvers.LogDeterminant(), x)


def slogdet_v2(x: Tensor, *, out: Sequence[Tensor] | None = None) -> tuple[Tensor, ...]:
    return _delivered(run.outputs(solvers.LogDeterminantPair(), x), out)


def solve(x: Tensor, y: Tensor) -> Tensor:
    return run(solvers.Solve(), x, y)


def triangular_solve(
    x: Tensor, y: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensor:
    return run(solvers.TriangularSolve(upper, transpose, unitriangular), x, y)


def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False) -> Tensor:
    return run(solvers.CholeskySolve(upper), x, y)


def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N") -> Tensor:
    return run(solvers.LuSolve(trans != "N"), b, lu, pivots)


def cholesky(x: Tensor, upper: bool = False) -> Tensor:
    return run(factorizations.Cholesky(upper), x)


def lu(x: Tensor, pivot: bool = True) -> tuple[Tensor, ...]:
    return tuple(run.outputs(factorizations.Lu(pivot), x))


def lu_unpack(
    x: Tensor, y: Tensor, unpack_ludata: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, ...]:
    """Gives all three, where Paddle leaves those not asked for without values."""
    return tuple(run.outputs(factorizations.LuUnpack(), x, y))


def qr(x: Tensor, mode: str = "reduced") -> tuple[Tensor, ...]:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(
            f"(InvalidArgument) qr: mode is 'reduced', 'complete' or 'r', not {mode!r}."
        )
    return tuple(run.outputs(factorizations.Qr(mode == "complete"), x))


def svd(
    x: Tensor, full_matrices: bool = False, *, out: Sequence[Tensor] | None = None
) -> tuple[Tensor, ...]:
    return _delivered(run.outputs(spectra.Svd(full_matrices), x), out)


def svdvals(x: Tensor) -> Tensor:
    return run(spectra.SingularValues(), x)


def eigh(x: Tensor, uplo: str = "L") -> tuple[Tensor, ...]:
    return tuple(run.outputs(spectra.Eigenpairs(_is_upper(uplo)), x))


def eigvalsh(x: Tensor, uplo: str = "L", is_test: bool = False) -> tuple[Tensor, ...]:
    return tuple(run.outputs(spectra.Eigenvalues(_is_upper(uplo)), x))


def lstsq(x: Tensor, y: Tensor, rcond: Scalar = 0.0, driver: str = "gels") -> tuple[Tensor, ...]:
    """gels takes the rank to be full, and gelsy gives no residuals."""
    op = spectra.LeastSquares(0.0 if driver == "gels" else number(rcond), driver != "gelsy")
    return tuple(run.outputs(op, x, y))


def matrix_rank(
    x: Tensor, tol: float, use_default_tol: bool = True, hermitian: bool = False
) -> Tensor:
    return run(spectra.Rank(hermitian, None if use_default_tol else tol), x)


def matrix_rank_tol(
    x: Tensor, atol_tensor: Tensor, use_default_tol: bool = True, hermitian: bool = False
) -> Tensor:
    return run(spectra.RankAbove(hermitian), x, None if use_default_tol else atol_tensor)


def matrix_rank_atol_rtol(
    x: Tensor, atol: Tensor, rtol: Tensor | None, hermitian: bool = False
) -> Tensor:
    return run(spectra.RankAboveBoth(hermitian), x, atol, rtol)
