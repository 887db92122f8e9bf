"""Subscripts, gathering, masking and sorting."""

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.formats import BOOL, INT64
from simamp.framework.arguments import deliver, integers, with_out
from simamp.framework.lacking import lacks
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import binary
from simamp.ops import indexing as ops
from simamp.paddle.tensor.creation import astype, cast, to_tensor
from simamp.paddle.tensor.manipulation import broadcast_to, unsqueeze
from simamp.paddle.tensor.math import operand

__all__ = [
    "argsort", "gather", "gather_nd", "index_select", "masked_fill", "masked_select", "nonzero",
    "slice", "sort", "take_along_axis", "topk", "where",
]  # fmt: skip


@method
def __getitem__(x: Tensor, key: Any) -> Tensor:
    subscript, indices = _parse(x, key)
    if indices:
        return run(ops.Index(subscript), x, *indices)
    sliced = tuple(item for item in subscript if item is not None)
    result = x
    if any(item not in (..., builtins.slice(None)) for item in sliced):
        strided = any(
            isinstance(item, builtins.slice) and item.step not in (None, 1) for item in sliced
        )
        result = run((ops.StridedSlice if strided else ops.Slice)(sliced), x)
    return unsqueeze(result, _new_axes(subscript, x.ndim)) if None in subscript else result


@method
def __setitem__(x: Tensor, key: Any, value: Any) -> None:
    subscript, indices = _parse(x, key)
    run.in_place(ops.SetValue(subscript), x, astype(operand(value, x), x.dtype), *indices)


def _parse(x: Tensor, key: Any) -> tuple[ops.Subscript, list[Tensor]]:
    """A subscript of plain values, and the index tensors that it refers to."""
    subscript: list[Any] = []
    indices: list[Tensor] = []
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, list | tuple | range | np.ndarray):
            item = to_tensor(list(item) if isinstance(item, range) else item, place=x.place)
        if isinstance(item, builtins.slice):
            bounds = (item.start, item.stop, item.step)
            subscript.append(builtins.slice(*(b if b is None else int(b) for b in bounds)))
        elif isinstance(item, Tensor) and item._array.dtype == BOOL:
            _check_mask(x, item, subscript)
            indices += _positions(item)
            subscript += [ops.TENSOR] * item.ndim
        elif isinstance(item, Tensor) and item.ndim:
            indices.append(item)
            subscript.append(ops.TENSOR)
        elif isinstance(item, bool):
            lacks("True or False as a subscript")
        else:
            subscript.append(item if item is None or item is ... else item.__index__())
    return tuple(subscript), indices


def _check_mask(x: Tensor, mask: Tensor, before: list[Any]) -> None:
    first = sum(item is not None for item in before)
    if not mask.ndim:
        lacks("a 0-D mask as a subscript")
    if ... not in before and mask.shape != x.shape[first : first + mask.ndim]:
        raise IndexError(
            f"(OutOfRange) a mask of shape {list(mask.shape)} does not fit {list(x.shape)}."
        )


def _new_axes(subscript: ops.Subscript, rank: int) -> list[int]:
    """Where each None of a subscript ends up in the result."""
    skipped = rank - sum(item is not None and item is not ... for item in subscript)
    axes, position = [], 0
    for item in subscript:
        if item is None:
            axes.append(position)
        position += skipped if item is ... else not isinstance(item, int)
    return axes


def _positions(mask: Tensor) -> list[Tensor]:
    """How many there are depends on the values, so no op's shape rule could give these."""
    found = np.nonzero(np.atleast_1d(astype(mask, "bool").numpy()))
    return [Tensor._of(axis.astype(INT64), mask._place) for axis in found]


@method
def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    positions = _positions(x)
    if as_tuple:
        return tuple(positions)
    return deliver(Tensor._of(np.stack([p._array for p in positions], 1), x._place), out)


@method
@with_out
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    x, mask = _broadcast(x, mask)
    return x[mask]


def _broadcast(*tensors: Tensor) -> list[Tensor]:
    shape = np.broadcast_shapes(*(x._array.shape for x in tensors))
    return [x if x._array.shape == shape else broadcast_to(x, shape) for x in tensors]


@method
def where(
    condition: Tensor,
    x: Any = None,
    y: Any = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("either both or neither of x and y should be given")
    x, y = (value if isinstance(value, Tensor) else to_tensor(value) for value in (x, y))
    if not is_static():
        condition, x, y = _broadcast(condition, x, y)
    return deliver(run(binary.Where(), x, y, condition), out)


@method
def masked_fill(x: Tensor, mask: Tensor, value: Any, name: str | None = None) -> Tensor:
    return run(binary.MaskedFill(), operand(value, x), x, cast(mask, "bool"))


def slice(input: Tensor, axes: Sequence[int], starts: Any, ends: Any) -> Tensor:
    subscript = [builtins.slice(None)] * input.ndim
    for axis, start, end in zip(axes, integers(starts), integers(ends), strict=True):
        subscript[axis] = builtins.slice(start, end)
    return run(ops.Slice(tuple(subscript)), input)


@method
def gather(
    x: Tensor, index: Tensor, axis: Any = None, name: str | None = None, out: Tensor | None = None
) -> Tensor:
    return deliver(run(ops.Gather(0 if axis is None else int(axis)), x, index), out)


@method
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    return run(ops.GatherNd(), x, index)


@method
@with_out
def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    return run(ops.IndexSelect(axis), x, index)


@method
@with_out
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    if broadcast:
        shape = list(arr.shape)
        shape[axis] = indices.shape[axis]
        indices, arr = broadcast_to(indices, shape), broadcast_to(arr, arr.shape)
    return run(ops.TakeAlongAxis(axis), arr, indices)


@method
def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    return run(ops.Sort(axis, descending), x)


@method
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    return run.outputs(ops.Sort(axis, descending), x)[1]


@method
def topk(
    x: Tensor,
    k: Any,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, ...]:
    results = run.outputs(ops.TopK(-1 if axis is None else axis, largest, int(k)), x)
    return tuple(map(deliver, results, out or (None, None)))
