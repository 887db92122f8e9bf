"""Ops that pick or replace elements by position."""

import math
from types import EllipsisType
from typing import Any

import numpy as np

from simamp.arithmetic.formats import INT64, Array
from simamp.device import Arithmetic
from simamp.engine.dimension import is_dynamic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.shapes import (
    has_rank,
    is_index,
    one_axis,
    same_dtype,
    scatter_add_rounded,
    unbroadcast,
    with_length,
)
from simamp.ops.subscripts import selected

#: Stands in a subscript for the next index tensor among the op's inputs.
TENSOR = "tensor"
#: The same, but the tensor indexes a new axis of length 1. That is what True and False do.
FLAG = "flag"
Subscript = tuple[int | slice | EllipsisType | str | None, ...]


def _resolved(subscript: Subscript) -> Any:
    """The subscript without its tensors. The trailing ellipsis keeps a 0-D result an array."""
    whole = {TENSOR: slice(None), FLAG: None}
    items = tuple(whole[item] if isinstance(item, str) else item for item in subscript)
    return items if ... in subscript else (*items, ...)


def _picks(subscript: Subscript, rank: int, indices: tuple[Any, ...]) -> Any:
    """What the tensors then pick from that view, whose rank is given.

    So unlike in numpy, integers have no say in where the tensors' dimensions go.
    """
    kept = [item for item in subscript if not isinstance(item, int)]
    given, items = iter(indices), []
    for item in kept:
        count = rank - len(kept) + 1 if item is ... else 1
        items += [next(given)] if isinstance(item, str) else [slice(None)] * count
    return (*items, ...)


def _selected_shape(
    op: Op, shape: Shape, subscript: Subscript, indices: tuple[Shaped, ...]
) -> Shape:
    for index in indices:
        is_index(op, index)
    shapes = tuple(index.shape for index in indices)
    try:
        if any(is_dynamic(n) for each in (shape, *shapes) for n in each):
            view = selected(op, shape, _resolved(subscript))
            return selected(op, view, _picks(subscript, len(view), shapes))
        blank = np.broadcast_to(False, shape)[_resolved(subscript)]
        zeros = tuple(np.broadcast_to(0, each) for each in shapes)
        return blank[_picks(subscript, blank.ndim, zeros)].shape if indices else blank.shape
    except IndexError as error:
        raise IndexError(f"(OutOfRange) {op.label}: {error}.") from None


class Slice(Op):
    """A subscript without tensors."""

    name = "slice"
    moves_data = True
    is_view = True
    subscript: Subscript

    def infer(self, x: Shaped) -> Spec:
        return Spec(_selected_shape(self, x.shape, self.subscript, ()), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x[_resolved(self.subscript)]

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dx = np.zeros(saved.shape(), dy.dtype)
        dx[_resolved(self.subscript)] = dy
        return dx


class StridedSlice(Slice):
    name = "strided_slice"


class Pick(Op):
    """Takes elements of the first input at positions that the other inputs give."""

    moves_data = True
    differentiable = 1

    def pick(self, x: Array, *indices: Any, **_: Any) -> Array:
        raise NotImplementedError

    def forward(self, on: Arithmetic, x: Array, *indices: Array) -> Array:
        try:
            return self.pick(x, *indices)
        except IndexError as error:
            raise IndexError(f"(OutOfRange) {self.label}: {error}.") from None

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        shape = saved.shape()
        positions = self.pick(np.arange(math.prod(shape)).reshape(shape), *saved.inputs[1:])
        return scatter_add_rounded(on, math.prod(shape), positions, dy).reshape(shape)


class Index(Pick):
    """A subscript with tensors in it."""

    name = "index_elementwise_get"
    c_ops_name = None
    subscript: Subscript

    @property
    def kernel_name(self) -> str:
        """The kernel tables predate this op, so it goes by the one that it replaced."""
        return "gather_nd"

    def infer(self, x: Shaped, *indices: Shaped) -> Spec:
        return Spec(_selected_shape(self, x.shape, self.subscript, indices), x.dtype)

    def pick(self, x: Array, *indices: Array) -> Array:
        view = x[_resolved(self.subscript)]
        return view[_picks(self.subscript, view.ndim, indices)]


class Gather(Pick):
    name = "gather"
    axis: int

    def infer(self, x: Shaped, index: Shaped) -> Spec:
        is_index(self, index)
        if index.shape[1:] not in ((), (1,)):
            raise self.invalid(f"the index has shape {list(index.shape)}, but must be 0-D or 1-D.")
        axis = one_axis(self, self.axis, len(x.shape))
        return Spec(with_length(x.shape, axis, *index.shape[:1]), x.dtype)

    def pick(self, x: Array, index: Array) -> Array:
        return np.take(x, index.reshape(index.shape[:1]), self.axis)


class IndexSelect(Gather):
    name = "index_select"

    def infer(self, x: Shaped, index: Shaped) -> Spec:
        if not index.shape:
            paddle_rejects(self.invalid("The 'shape' of Input(Index) must be 1-D tensor."))
        return super().infer(x, index)


class GatherNd(Pick):
    name = "gather_nd"

    def infer(self, x: Shaped, index: Shaped) -> Spec:
        is_index(self, index)
        if not index.shape or index.shape[-1] > len(x.shape):
            raise self.invalid("the last dimension of the index must not exceed the rank of x.")
        return Spec((*index.shape[:-1], *x.shape[index.shape[-1] :]), x.dtype)

    def pick(self, x: Array, index: Array) -> Array:
        if not index.shape[-1]:  # Each empty index names the whole of x.
            return np.broadcast_to(x, (*index.shape[:-1], *x.shape))
        return x[tuple(np.moveaxis(index, -1, 0))]


class TakeAlongAxis(Pick):
    name = "take_along_axis"
    axis: int

    def infer(self, x: Shaped, index: Shaped) -> Spec:
        is_index(self, index)
        has_rank(self, index, len(x.shape))
        one_axis(self, self.axis, len(x.shape))
        return Spec(index.shape, x.dtype)

    def pick(self, x: Array, index: Array) -> Array:
        grid: list[Array] = list(np.indices(index.shape, sparse=True))
        grid[self.axis] = index
        return x[tuple(grid)]


class IndexSample(Pick):
    """From each row of a matrix, the columns that the same row of the index names."""

    name = "index_sample"

    def infer(self, x: Shaped, index: Shaped) -> Spec:
        is_index(self, index)
        has_rank(self, x, 2)
        has_rank(self, index, 2)
        if index.shape[0] != x.shape[0]:
            raise self.invalid(f"x has {x.shape[0]} rows, but the index has {index.shape[0]}.")
        return Spec(index.shape, x.dtype)

    def pick(self, x: Array, index: Array) -> Array:
        if np.any((index < 0) | (index >= x.shape[1])):
            raise self.invalid(f"an index is outside the range [0, {x.shape[1]}).")
        return np.take_along_axis(x, index, 1)


class Embedding(Pick):
    name = "lookup_table_v2"
    phi_name = "embedding"
    padding_index: int | None = None

    def infer(self, table: Shaped, ids: Shaped) -> Spec:
        is_index(self, ids)
        has_rank(self, table, 2)
        return Spec((*ids.shape, table.shape[1]), table.dtype)

    def pick(self, table: Array, ids: Array) -> Array:
        if np.any((ids < 0) | (ids >= len(table))):
            raise self.invalid(f"an id is outside the range [0, {len(table)}).")
        return np.take(table, ids, 0)

    def forward(self, on: Arithmetic, x: Array, *indices: Array) -> Array:
        rows = self.pick(x, *indices)
        if self.padding_index is not None:
            rows[indices[0] == self.padding_index] = 0
        return rows

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        rows, width = saved.shape()
        positions = saved.inputs[1].astype(INT64)[..., None] * width + np.arange(width)
        gradient = scatter_add_rounded(on, rows * width, positions, dy).reshape(rows, width)
        if self.padding_index is not None:
            gradient[self.padding_index] = 0
        return gradient


class EmbeddingByFrequency(Embedding):
    """Divides each row's gradient by how often the row was read."""

    name = "embedding_with_scaled_gradient"
    counted = False

    @property
    def kernel_name(self) -> str:
        """Only its gradient has a kernel of its own."""
        return Embedding.name

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        total = super().backward(on, dy, saved)
        reads = np.bincount(saved.inputs[1].reshape(-1), minlength=len(total))
        return total / on.round(np.maximum(reads, 1).astype(total.dtype))[:, None]


class SetValue(Op):
    """`x` with `value` at a subscript. Of values for one position, the last stays."""

    name = "set_value"
    moves_data = True
    differentiable = 2
    subscript: Subscript

    @property
    def pir_name(self) -> str:
        return "index_put_" if TENSOR in self.subscript else "set_value_with_tensor_"

    def infer(self, x: Shaped, value: Shaped, *indices: Shaped) -> Spec:
        same_dtype(self, x, value)
        target = _selected_shape(self, x.shape, self.subscript, indices)
        lengths = zip(value.shape[::-1], (*target[::-1], *[1] * len(value.shape)), strict=False)
        if any(given not in (1, needed) for given, needed in lengths):
            raise self.invalid(f"a value of shape {list(value.shape)} does not fit {list(target)}.")
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, value: Array, *indices: Array) -> Array:
        result = np.array(x, order="C")
        # In C order, since numpy assigns in the order of memory.
        ordered = tuple(np.asarray(index, order="C") for index in indices)
        view = result[_resolved(self.subscript)]
        view[_picks(self.subscript, view.ndim, ordered)] = np.asarray(value, order="C")
        return result

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        dx, shape = dy.copy(), saved.shape(1)
        view = dx[_resolved(self.subscript)]
        where = _picks(self.subscript, view.ndim, tuple(saved.inputs[2:]))
        taken = dy[_resolved(self.subscript)][where]
        view[where] = 0
        fitted = shape[max(len(shape) - taken.ndim, 0) :]
        return dx, unbroadcast(on, taken, fitted).reshape(shape)


class SetValueWithTensor(SetValue):
    name = "set_value_with_tensor"


class IndexAssign(SetValue):
    """The same, where the subscript has tensors in it."""

    name = "index_elementwise_put"
    c_ops_name = None

    @property
    def kernel_name(self) -> str:
        """Most kernel tables predate this op."""
        return SetValue.name


class Sort(Op):
    """Gives the sorted values and their positions. It is stable, and NaN is largest."""

    name = "argsort"
    axis: int
    descending: bool

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        one_axis(self, self.axis, len(x.shape))
        return Spec(x.shape, x.dtype), Spec(x.shape, INT64)

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array]:
        if not x.ndim:
            return x, np.zeros((), INT64)
        order = self.order(x)
        return np.take_along_axis(x, order, self.axis), order

    def order(self, x: Array) -> Array:
        if not self.descending:
            return np.argsort(x, self.axis, kind="stable")
        from_end = np.argsort(np.flip(x, self.axis), self.axis, kind="stable")
        return x.shape[self.axis] - 1 - np.flip(from_end, self.axis)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        if not dy.ndim:
            return dy
        dx = np.zeros(saved.shape(), dy.dtype)
        np.put_along_axis(dx, saved.output(1), dy, self.axis)
        return dx


class TopK(Sort):
    name = "top_k_v2"
    phi_name = "topk"
    k: int

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        axis = one_axis(self, self.axis, len(x.shape))
        if not x.shape and self.k == 1:
            return super().infer(x)
        if not x.shape or not 0 <= self.k <= x.shape[axis]:
            raise self.invalid(f"k is {self.k}, but the input has shape {list(x.shape)}.")
        shape = with_length(x.shape, axis, self.k)
        return Spec(shape, x.dtype), Spec(shape, INT64)

    def order(self, x: Array) -> Array:
        return np.take(super().order(x), np.arange(self.k), self.axis)
