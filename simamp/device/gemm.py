"""A matrix product as the library is asked for it. Its plan depends on all of this."""

import math
from typing import Literal, NamedTuple

#: T is an operand that is stored transposed. `linear` is NN with a bias, through another library.
Layout = Literal["NN", "NT", "TN", "TT", "linear"]

_LAYOUTS: tuple[Layout, ...] = ("NN", "NT", "TN", "TT")


class Gemm(NamedTuple):
    """`batch` products of (m, k) by (k, n)."""

    layout: Layout
    batch: int
    m: int
    k: int
    n: int

    def __str__(self) -> str:
        return f"{self.layout} {self.batch}x{self.m}x{self.k}x{self.n}"

    @property
    def row_lengths(self) -> tuple[int, int, int]:
        """Of both operands and the result, as they are stored."""
        left = self.m if self.layout in ("TN", "TT") else self.k
        return left, self.k if self.layout in ("NT", "TT") else self.n, self.n


class Factor(NamedTuple):
    """An operand's shape as it is multiplied, and whether it is stored as the transpose of that."""

    shape: tuple[int, ...]
    is_transposed: bool = False

    @property
    def batch(self) -> int:
        return math.prod(self.shape[:-2])

    @property
    def turned(self) -> "Factor":
        """The same memory, multiplied as its transpose."""
        return Factor((*self.shape[:-2], *self.shape[:-3:-1]), not self.is_transposed)


def gemm_of(a: Factor, b: Factor, *, turned: bool = False) -> Gemm:
    """What Paddle asks for to get ``a @ b`` or, if `turned`, its transpose."""
    if turned:
        a, b = b.turned, a.turned
    (m, k), n = a.shape[-2:], b.shape[-1]
    layout = _LAYOUTS[2 * a.is_transposed + b.is_transposed]
    if b.batch == 1 and not a.is_transposed:
        return Gemm(layout, 1, a.batch * m, k, n)
    if a.batch == m == 1 and b.batch > 1 and b.is_transposed:
        return gemv_of(b.turned)
    rank = max(len(a.shape), len(b.shape))
    left, right = ((1,) * (rank - len(x.shape)) + x.shape[:-2] for x in (a, b))
    return Gemm(layout, math.prod(map(max, left, right)), m, k, n)


def gemv_of(matrix: Factor) -> Gemm:
    """What Paddle asks for to multiply `matrix` by a vector."""
    m, k = matrix.shape[-2:]
    if not matrix.is_transposed:
        return Gemm("NN", 1, matrix.batch * m, k, 1)
    return Gemm("NN", 1, 1, k, m) if matrix.batch == 1 else Gemm("TN", matrix.batch, m, k, 1)
