"""Subscripts: `x[key]` and `x[key] = value`."""

import builtins
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from simamp.arithmetic.formats import BOOL
from simamp.framework.arguments import (
    TensorLike,
    as_dtype,
    operand,
)
from simamp.framework.c_ops.searching import positions
from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import indexing as ops
from simamp.paddle.tensor.creation import to_tensor
from simamp.paddle.tensor.manipulation import unsqueeze

__all__: list[str] = []

_Index = TensorLike | slice | EllipsisType | None
_Key = _Index | tuple[_Index, ...]


@method
def __getitem__(x: Tensor, key: _Key) -> Tensor:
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
def __setitem__(x: Tensor, key: _Key, value: TensorLike) -> None:
    subscript, indices = _parse(x, key)
    run.in_place(ops.SetValue(subscript), x, as_dtype(operand(value, x), x.dtype), *indices)


def _parse(x: Tensor, key: Any) -> tuple[ops.Subscript, list[Tensor]]:
    """A subscript of plain values, and the index tensors that it refers to."""
    subscript: list[int | slice | EllipsisType | str | None] = []
    indices: list[Tensor] = []
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, list | tuple | range | np.ndarray):
            item = to_tensor(list(item) if isinstance(item, range) else item, place=x.place)
        if isinstance(item, builtins.slice):
            bounds = (item.start, item.stop, item.step)
            subscript.append(builtins.slice(*(b if b is None else int(b) for b in bounds)))
        elif isinstance(item, Tensor) and item._array.dtype == BOOL:
            _check_mask(x, item, subscript)
            indices += positions(item)
            subscript += [ops.TENSOR] * item.ndim
        elif isinstance(item, Tensor) and item.ndim:
            indices.append(item)
            subscript.append(ops.TENSOR)
        elif isinstance(item, bool):
            lacks("True or False as a subscript")
        else:
            subscript.append(item if item is None or item is ... else item.__index__())
    return tuple(subscript), indices


def _check_mask(x: Tensor, mask: Tensor, before: Sequence[object]) -> None:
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
