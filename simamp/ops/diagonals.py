"""Ops that read, write, sum or list the diagonals of matrices."""

import math
from typing import Self

import numpy as np

from simamp.arithmetic.formats import BOOL, Array, DType
from simamp.device import Arithmetic
from simamp.engine.dimension import dynamic, is_dynamic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.creation import Source, filled
from simamp.ops.shapes import has_rank, one_axis, same_dtype


class OnDiagonal(Op):
    """Works on one diagonal of the matrices that two axes span."""

    moves_data = True
    #: How far above the main diagonal.
    offset: int
    axes: tuple[int, int]

    def diagonal_shape(self, shape: Shape) -> Shape:
        """The other axes, then the diagonal's length."""
        first, second = (one_axis(self, axis, len(shape)) for axis in self.axes)
        if first == second:
            raise self.invalid(f"the axes {self.axes} are not two of the shape {list(shape)}.")
        rows, columns = shape[first], shape[second]
        length = max(min(rows + min(self.offset, 0), columns - max(self.offset, 0)), 0)
        others = (n for axis, n in enumerate(shape) if axis not in (first, second))
        return (*others, dynamic() if is_dynamic(rows) or is_dynamic(columns) else length)

    def read(self, x: Array) -> Array:
        return np.diagonal(x, self.offset, *self.axes)

    def written(self, x: Array, values: Array | float) -> Array:
        result = np.array(x, order="C")
        diagonal = self.read(result)
        diagonal.setflags(write=True)
        diagonal[...] = values
        return result


class Diagonal(OnDiagonal):
    name = "diagonal"
    is_view = True

    def infer(self, x: Shaped) -> Spec:
        return Spec(self.diagonal_shape(x.shape), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        diagonal = self.read(x)
        diagonal.setflags(write=x.flags.writeable)  # A write to the view goes through it.
        return diagonal

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self.written(np.zeros(saved.shape(), dy.dtype), dy)


class DiagEmbed(OnDiagonal):
    name = "diag_embed"
    #: Paddle has no gradient for it.
    differentiable = 0

    def infer(self, x: Shaped) -> Spec:
        if not x.shape:
            raise self.invalid("the input must have at least one dimension.")
        shape = list(x.shape[:-1])
        for axis in sorted(one_axis(self, axis, len(x.shape) + 1) for axis in self.axes):
            shape.insert(axis, x.shape[-1] + abs(self.offset))
        self.diagonal_shape(tuple(shape))
        return Spec(tuple(shape), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self.written(np.zeros(self.infer(x).shape, x.dtype), x)


class Diag(OnDiagonal):
    """A matrix from a vector, or a vector from a matrix."""

    name = "diag_v2"
    padding: float

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, 0, 1, 2)
        if len(x.shape) == 2:
            return Spec(self.diagonal_shape(x.shape), x.dtype)
        return Spec((math.prod(x.shape) + abs(self.offset),) * 2, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if x.ndim == 2:
            return self.read(x).copy()
        return self.written(filled(self.infer(x).shape, self.padding, x.dtype), x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        if dy.ndim == 2:
            return self.read(dy).reshape(saved.shape())
        return self.written(np.zeros(saved.shape(), dy.dtype), dy)


class FillDiagonalTensor(OnDiagonal):
    name = "fill_diagonal_tensor"
    #: Paddle gives the values no gradient.
    differentiable = 1

    def infer(self, x: Shaped, values: Shaped) -> Spec:
        same_dtype(self, x, values)
        needed = self.diagonal_shape(x.shape)
        if values.shape not in (needed, (1, *needed)) and not any(map(is_dynamic, needed)):
            raise self.invalid(f"the values are {list(values.shape)}, not {list(needed)}.")
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, values: Array) -> Array:
        return self.written(x, values)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self.written(dy, 0)


class FillDiagonal(Op):
    name = "fill_diagonal"
    moves_data = True
    value: float
    offset: int
    #: In a tall matrix the diagonal starts again, after a row's gap.
    wrap: bool

    def infer(self, x: Shaped) -> Spec:
        if len(x.shape) < 2 or (len(x.shape) > 2 and len(set(x.shape)) > 1):
            raise self.invalid(f"the shape {list(x.shape)} is neither a matrix nor a cube.")
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self._written(x, self.value)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self._written(dy, 0)

    def _written(self, x: Array, value: float) -> Array:
        width = x.shape[1]
        end = x.size if self.wrap else min(x.size, width * width)
        main = np.arange(0, end, sum(width**power for power in range(x.ndim)))
        column = main % max(width, 1) + self.offset
        result = x.flatten()
        result[main[(column >= 0) & (column < width)] + self.offset] = filled((), value, x.dtype)
        return result.reshape(x.shape)


class Trace(Op):
    name = "trace"
    offset: int
    row_axis: int
    column_axis: int

    @property
    def is_linear(self) -> bool:
        return True

    def infer(self, x: Shaped) -> Spec:
        sides = {one_axis(self, axis, len(x.shape)) for axis in (self.row_axis, self.column_axis)}
        if len(sides) < 2:
            raise self.invalid(f"it needs two different axes of shape {list(x.shape)}.")
        return Spec(tuple(n for axis, n in enumerate(x.shape) if axis not in sides), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return on.sum(x.diagonal(self.offset, self.row_axis, self.column_axis), (x.ndim - 2,))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        sides = self.row_axis, self.column_axis
        rows, columns = (saved.shape()[axis] for axis in sides)
        matrices = np.where(np.eye(rows, columns, self.offset, BOOL), dy[..., None, None], 0)
        return np.moveaxis(matrices, (-2, -1), sides)


class TriangleIndices(Source):
    """The rows, then the columns, of a triangle's elements in C order."""

    matrix: tuple[int, int]
    offset: int

    @classmethod
    def of(cls, rows: int, columns: int, offset: int, dtype: DType) -> Self:
        count = int(cls.triangle(rows, columns, offset).sum())
        return cls((2, count), dtype, (rows, columns), offset)

    @staticmethod
    def triangle(rows: int, columns: int, offset: int) -> Array:
        raise NotImplementedError

    @property
    def kernel_name(self) -> None:
        """The tables list only kernels of floats."""
        return None

    def forward(self, on: Arithmetic) -> Array:
        return np.argwhere(self.triangle(*self.matrix, self.offset)).T


class TrilIndices(TriangleIndices):
    name = "tril_indices"

    @staticmethod
    def triangle(rows: int, columns: int, offset: int) -> Array:
        return np.tri(rows, columns, offset, bool)


class TriuIndices(TriangleIndices):
    name = "triu_indices"

    @staticmethod
    def triangle(rows: int, columns: int, offset: int) -> Array:
        return ~np.tri(rows, columns, offset - 1, bool)
