"""Linear algebra, and the rarer products."""

from tests.ops.samples.table import COMPOSED, T3, F, M, V, misuse, row

SQUARES, TALL = (2, 3, 3), (4, 3)
LAPACK = {"pins": "LAPACK's last bits depend on the machine"}


def regular(p, x):
    """Far from singular, and in need of pivoting."""
    return x + 5 * p.to_tensor([[0, 1, 0], [0, 0, 1], [1, 0, 0]], x.dtype)


def definite(p, x):
    return x + x.transpose([0, 2, 1]) + 9 * p.to_tensor([[1, 0, 0], [0, 2, 0], [0, 0, 3]], x.dtype)


def squares(results):
    """They do not depend on the signs of the vectors."""
    return [x * x for x in results]


row("addmm", lambda p, c, a, b: p.addmm(c, a, b, 0.5, -2.0), (3, 1), M, TALL)
row("baddbmm", lambda p, c, a, b: p.baddbmm(c, a, b, 0.5, -2.0), (2, 3, 2), T3, (2, 4, 2))
row("multi_dot", lambda p, a, b, v: p.linalg.multi_dot([b, a, b, v]), TALL, M, V, between=(-1, 1))
row("bilinear form", lambda p, x, y, w, b: F(p).bilinear(x, y, w, b), (2, 3), (2, 4), T3, (1, 2))
row("kron", lambda p, a, b: p.kron(a, b), (2, 1, 2), (2, 3))
row("cross", lambda p, a, b: (p.cross(a, b), p.cross(a, b, -1)), SQUARES, SQUARES)
row(
    "einsum with a letter twice",
    lambda p, x, y: (p.einsum("bii->b", x), p.einsum("bii,ij->bj", x, y), p.einsum("i->ii", y[0])),
    SQUARES,
    M,
)
misuse("addmm of shapes that differ", lambda p, x: p._C_ops.addmm(x, x, x, 1.0, 1.0), M)
misuse("cross of pairs", lambda p, x: p.cross(x, x), (2, 2))

row("inverse", lambda p, x: p.inverse(regular(p, x)), SQUARES)
row(
    "matrix_power",
    lambda p, x: [p.linalg.matrix_power(regular(p, x) / 5, n) for n in (0, 3, -2)],
    SQUARES,
)
row("determinants", lambda p, x: (p.linalg.det(x), p.linalg.slogdet(regular(p, x))), SQUARES)
row("slogdet as a pair", lambda p, x: p._C_ops.slogdet_v2(regular(p, x)), SQUARES)
row("solve", lambda p, a, b: [p.linalg.solve(regular(p, a), y) for y in (b, b[:, 0])], SQUARES, M)
row(
    "triangular_solve",
    lambda p, a, b: [
        p.linalg.triangular_solve(definite(p, a), b, *options)
        for options in ((True, False, False), (False, True, False), (True, True, True))
    ],
    SQUARES,
    M,
    between=(-1, 1),
)
row(
    "cholesky",
    lambda p, x: [p.linalg.cholesky(definite(p, x), up) for up in (False, True)],
    SQUARES,
)
row(
    "cholesky_solve",
    lambda p, a, b: (
        p.linalg.cholesky_solve(b, p.tril(definite(p, a) / 9)),
        p.linalg.cholesky_solve(b, p.triu(definite(p, a) / 9), True),
    ),
    SQUARES,
    M,
)
row("lu", lambda p, *xs: [y for x in xs for y in p.linalg.lu(x, get_infos=True)], T3, TALL)
row(
    "lu_unpack",
    lambda p, *xs: [y for x in xs for y in p.linalg.lu_unpack(*p.linalg.lu(x))],
    T3,
    TALL,
)
row("lu_solve", lambda p, a, b: p.linalg.lu_solve(b, *p.linalg.lu(regular(p, a))), SQUARES, T3)
row(
    "lu_solve of the transpose",
    lambda p, a, b: p.linalg.lu_solve(b, *p.linalg.lu(regular(p, a)), "T"),
    SQUARES,
    T3,
    oracle="Paddle's gradient disagrees with finite differences",
)
row("qr", lambda p, a, b: (*p.linalg.qr(a, "complete"), *p.linalg.qr(b)), T3, TALL)
misuse("inverse of a singular matrix", lambda p, x: p.inverse(x * 0), SQUARES)
misuse("determinant of an oblong", lambda p, x: p._C_ops.det(x), M)
misuse("cholesky of a negative matrix", lambda p, x: p.linalg.cholesky(-definite(p, x)), SQUARES)

row(
    "svd",
    lambda p, a, b: squares([*p.linalg.svd(a), *p.linalg.svd(b)]),
    T3,
    TALL,
    between=(-1, 1),
    **LAPACK,
)
row("svdvals", lambda p, x: p.linalg.svdvals(x), T3, **LAPACK)
# One matrix, since Paddle's gradient of a batch disagrees with finite differences.
row("eigh", lambda p, x: squares(p.linalg.eigh(definite(p, x)[0] / 9)), SQUARES, **LAPACK)
row(
    "eigh of one triangle",
    lambda p, x: squares(p.linalg.eigh(x[0], "U")),
    SQUARES,
    gradient="as in Paddle, the triangle that is not read gets half of it",
    **LAPACK,
)
row("eigvalsh", lambda p, x: p.linalg.eigvalsh(definite(p, x)[1], "U"), SQUARES, **LAPACK)
row(
    "lstsq",
    lambda p, a, b: p._C_ops.lstsq(a, b, 1e-6, "gelsd"),
    TALL,
    (4, 2),
    gradient="it has none",
    **LAPACK,
)
row(
    "matrix_rank",
    lambda p, x: [
        p.linalg.matrix_rank(p.concat([x, x], 1), **options)
        for options in ({}, {"tol": 2.5}, {"tol": p.full([2], 3.0, x.dtype)}, {"rtol": 0.5})
    ],
    T3,
    **COMPOSED,
    **LAPACK,
)
row(
    "matrix norms",
    lambda p, x: [p.norm(x, order, [2, 0], True) for order in (1, -1, float("inf"), 2, -2, "nuc")],
    T3,
    **COMPOSED,
    **LAPACK,
)
misuse("svd of a vector", lambda p, x: p.linalg.svd(x), V)
