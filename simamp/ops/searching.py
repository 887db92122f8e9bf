"""Ops whose results are as long as the values make them."""

import math

import numpy as np

from simamp.arithmetic.formats import BOOL, INT32, INT64, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import UNKNOWN, Op, Saved, Shaped, Spec
from simamp.ops.shapes import one_axis, with_length


class Nonzero(Op):
    """Gives a row of indices for each element that is not zero, in C order."""

    name = "where_index"
    phi_name = "nonzero"
    moves_data = True
    differentiable = 0
    shape_depends_on_values = True
    amp_inputs = 0
    recorded_since = 2

    @property
    def kernel_name(self) -> None:
        """Every device can test every dtype for zero."""
        return None

    def infer(self, x: Shaped) -> Spec:
        return Spec((UNKNOWN, max(len(x.shape), 1)), INT64)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.argwhere(np.atleast_1d(on.cast(x, BOOL)))


class MaskedSelect(Op):
    """Gives the elements where a mask of the same shape is true, in C order."""

    name = "masked_select"
    moves_data = True
    differentiable = 1
    shape_depends_on_values = True

    def infer(self, x: Shaped, mask: Shaped) -> Spec:
        return Spec((UNKNOWN,), x.dtype)

    def forward(self, on: Arithmetic, x: Array, mask: Array) -> Array:
        return x[mask]

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dx = np.zeros(saved.shape(), dy.dtype)
        dx[saved.input(1)] = dy
        return dx


class Unique(Op):
    """Gives the distinct values in order, and on request: where each first occurs, which of them
    each element is, and how often each occurs. No two NaNs are the same value.
    """

    name = "unique"
    differentiable = 0
    shape_depends_on_values = True
    #: Compare whole slices along it. None compares the elements.
    axis: int | None = None
    with_index: bool = False
    with_inverse: bool = False
    with_counts: bool = False
    index_dtype: DType = INT64

    def infer(self, x: Shaped) -> tuple[Spec | None, ...]:
        if x.dtype == BOOL:
            raise self.invalid("the input must hold numbers, not bool.")
        if self.index_dtype not in (INT32, INT64):
            raise self.invalid(f"dtype must be int32 or int64, not {self.index_dtype}.")
        shape = (math.prod(x.shape),) if self.axis is None or not x.shape else x.shape
        axis = one_axis(self, self.axis or 0, len(shape))
        per_value = Spec((UNKNOWN,), self.index_dtype)
        return (
            Spec(with_length(shape, axis, UNKNOWN), x.dtype),
            per_value if self.with_index else None,
            Spec((shape[axis],), self.index_dtype) if self.with_inverse else None,
            per_value if self.with_counts else None,
        )

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, ...]:
        x, axis = (x.reshape(-1), 0) if self.axis is None else (np.atleast_1d(x), self.axis)
        slices = np.moveaxis(x, axis, 0)
        rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
        order = np.lexsort((np.arange(len(rows)), *rows.T[::-1]))
        is_new = np.ones(len(rows), BOOL)
        is_new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
        inverse = np.empty_like(order)
        inverse[order] = np.cumsum(is_new) - 1
        return x.take(order[is_new], axis), order[is_new], inverse, np.bincount(inverse)
