"""Slicing, gathering, writing by position, and sorting."""

import builtins
from collections.abc import Sequence

from simamp.arithmetic.formats import BOOL
from simamp.framework.arguments import IntArray, deliver, integers, with_out
from simamp.framework.c_ops.creation import assign_value, full
from simamp.framework.c_ops.layout import broadcast_tensors, reshape
from simamp.framework.c_ops.searching import positions
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.runtime import composition
from simamp.framework.tensor import Op, Tensor, run
from simamp.ops import indexing as ops
from simamp.ops.scattering import IndexAccumulate
from simamp.ops.searching import MaskedSelect

__all__ = [
    "argsort", "embedding", "embedding_with_scaled_gradient",
    "gather", "gather_nd", "index_put", "index_put_", "index_sample",
    "index_select", "masked_select", "set_value", "set_value_", "set_value_with_tensor",
    "set_value_with_tensor_", "slice", "strided_slice", "take_along_axis", "topk",
]  # fmt: skip


def _subscript(
    x: Tensor,
    axes: Sequence[int],
    starts: IntArray,
    ends: IntArray,
    steps: IntArray | None = None,
    dropped: Sequence[int] = (),
    added: Sequence[int] = (),
) -> ops.Subscript:
    """As Python would write it: an integer for each `dropped` axis, and None at each `added`."""
    items: list[builtins.slice | int | None] = [builtins.slice(None)] * x.ndim
    strides = [None] * len(axes) if steps is None else integers(steps)
    for axis, start, end, step in zip(axes, integers(starts), integers(ends), strides, strict=True):
        items[axis] = start if axis in dropped else builtins.slice(start, end, step)
    for position in added:
        items.insert(position, None)
    return tuple(items)


def slice(
    input: Tensor,
    axes: Sequence[int],
    starts: IntArray,
    ends: IntArray,
    infer_flags: Sequence[int] = (),
    decrease_axis: Sequence[int] = (),
) -> Tensor:
    return run(ops.Slice(_subscript(input, axes, starts, ends, dropped=decrease_axis)), input)


def strided_slice(
    x: Tensor, axes: Sequence[int], starts: IntArray, ends: IntArray, strides: IntArray
) -> Tensor:
    return run(ops.StridedSlice(_subscript(x, axes, starts, ends, strides)), x)


def _with_tensor(subscript: ops.Subscript) -> Op:
    return (ops.SetValueWithTensor if composition() >= 2 else ops.SetValue)(subscript)


def set_value_with_tensor(
    x: Tensor,
    values: Tensor,
    starts: IntArray,
    ends: IntArray,
    steps: IntArray,
    axes: Sequence[int],
    decrease_axes: Sequence[int],
    none_axes: Sequence[int],
) -> Tensor:
    subscript = _subscript(x, axes, starts, ends, steps, decrease_axes, none_axes)
    return run(_with_tensor(subscript), x, values)


def set_value_with_tensor_(
    x: Tensor,
    values: Tensor,
    starts: IntArray,
    ends: IntArray,
    steps: IntArray,
    axes: Sequence[int],
    decrease_axes: Sequence[int],
    none_axes: Sequence[int],
) -> Tensor:
    subscript = _subscript(x, axes, starts, ends, steps, decrease_axes, none_axes)
    return run.in_place(_with_tensor(subscript), x, values)


def _constant(like: Tensor, shape: Sequence[int], values: Sequence[float]) -> Tensor:
    if len(values) == 1:
        return full([], values[0], like.dtype, like.place)
    return assign_value(shape, like.dtype, values, like.place)


def set_value(
    x: Tensor,
    starts: IntArray,
    ends: IntArray,
    steps: IntArray,
    axes: Sequence[int],
    decrease_axes: Sequence[int],
    none_axes: Sequence[int],
    shape: Sequence[int],
    values: Sequence[float],
) -> Tensor:
    new = _constant(x, shape, values)
    subscript = _subscript(x, axes, starts, ends, steps, decrease_axes, none_axes)
    return run(ops.SetValue(subscript), x, new)


def set_value_(
    x: Tensor,
    starts: IntArray,
    ends: IntArray,
    steps: IntArray,
    axes: Sequence[int],
    decrease_axes: Sequence[int],
    none_axes: Sequence[int],
    shape: Sequence[int],
    values: Sequence[float],
) -> Tensor:
    new = _constant(x, shape, values)
    subscript = _subscript(x, axes, starts, ends, steps, decrease_axes, none_axes)
    return run.in_place(ops.SetValue(subscript), x, new)


@with_out
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    if mask._array.dtype != BOOL:
        raise ValueError(
            f"(InvalidArgument) masked_select: the mask must be bool, not {mask.dtype}."
        )
    if composition() < 2 or x._array.shape != mask._array.shape:
        x, mask = broadcast_tensors([x, mask] if x.ndim else [reshape(x, [1]), mask])
    if composition() >= 2:
        return run(MaskedSelect(), x, mask)
    return run(ops.Index((ops.TENSOR,) * mask.ndim), x, *positions(mask))


def _put(indices: Sequence[Tensor], accumulate: bool) -> tuple[Op, list[Tensor]]:
    by_axis = [p for i in indices for p in (positions(i) if i._array.dtype == BOOL else [i])]
    return IndexAccumulate() if accumulate else ops.SetValue((ops.TENSOR,) * len(by_axis)), by_axis


@also_taking(input="x", values="value")
def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    op, by_axis = _put(indices, accumulate)
    return run(op, x, value, *by_axis)


@also_taking(input="x", values="value")
def index_put_(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    op, by_axis = _put(indices, accumulate)
    return run.in_place(op, x, value, *by_axis)


def gather(x: Tensor, index: Tensor, axis: int | Tensor = 0) -> Tensor:
    return run(ops.Gather(int(axis)), x, index)


def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    return run(ops.GatherNd(), x, index)


@with_out
def index_select(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    return run(ops.IndexSelect(axis), x, index)


@with_out
def take_along_axis(arr: Tensor, indices: Tensor, axis: int) -> Tensor:
    return run(ops.TakeAlongAxis(axis), arr, indices)


def index_sample(x: Tensor, index: Tensor) -> Tensor:
    return run(ops.IndexSample(), x, index)


def embedding(x: Tensor, weight: Tensor, padding_idx: int = -1, sparse: bool = False) -> Tensor:
    """A sparse gradient is kept dense, which gives the same step unless the optimizer is lazy."""
    if sparse:
        weight._has_sparse_gradient = True
    return run(ops.Embedding(None if padding_idx < 0 else padding_idx), weight, x)


def embedding_with_scaled_gradient(x: Tensor, weight: Tensor, padding_idx: int = -1) -> Tensor:
    return run(ops.EmbeddingByFrequency(None if padding_idx < 0 else padding_idx), weight, x)


def argsort(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, ...]:
    """Gives the sorted values and their positions. It is always stable."""
    return tuple(run.outputs(ops.Sort(axis, descending), x))


def topk(
    x: Tensor,
    k: int | Tensor = 1,
    axis: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, ...]:
    results = run.outputs(ops.TopK(axis, largest, int(k)), x)
    return tuple(map(deliver, results, out or (None, None)))
