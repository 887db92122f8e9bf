"""The diagonals and triangles of matrices."""

from simamp.framework.c_ops.signatures import made
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.places import PlaceLike
from simamp.framework.tensor import Tensor, run
from simamp.ops import diagonals as ops

__all__ = [
    "diag", "diag_embed", "diagonal", "fill_diagonal", "fill_diagonal_", "fill_diagonal_tensor",
    "fill_diagonal_tensor_", "tril_indices", "triu_indices",
]  # fmt: skip


def diag(x: Tensor, offset: int = 0, padding_value: float = 0.0) -> Tensor:
    return run(ops.Diag(offset, (0, 1), padding_value), x)


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return run(ops.DiagEmbed(offset, (dim1, dim2)), input)


@also_taking(input="x", dim1="axis1", dim2="axis2")
def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    return run(ops.Diagonal(offset, (axis1, axis2)), x)


def fill_diagonal(x: Tensor, value: float = 0, offset: int = 0, wrap: bool = False) -> Tensor:
    return run(ops.FillDiagonal(float(value), offset, wrap), x)


def fill_diagonal_(x: Tensor, value: float = 0, offset: int = 0, wrap: bool = False) -> Tensor:
    return run.in_place(ops.FillDiagonal(float(value), offset, wrap), x)


def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    return run(ops.FillDiagonalTensor(offset, (dim1, dim2)), x, y)


def fill_diagonal_tensor_(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    return run.in_place(ops.FillDiagonalTensor(offset, (dim1, dim2)), x, y)


def tril_indices(
    rows: int, cols: int, offset: int, dtype: DTypeLike, place: PlaceLike = None
) -> Tensor:
    return made(ops.TrilIndices.of(rows, cols, offset, numpy_dtype(dtype)), place)


def triu_indices(
    row: int, col: int, offset: int, dtype: DTypeLike, place: PlaceLike = None
) -> Tensor:
    return made(ops.TriuIndices.of(row, col, offset, numpy_dtype(dtype)), place)
