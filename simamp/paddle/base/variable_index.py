"""Subscripts: `x[key]` and `x[key] = value`."""

import builtins
import operator
from types import EllipsisType
from typing import Any, TypeGuard

import numpy as np

from simamp.arithmetic.formats import BOOL
from simamp.framework.arguments import (
    TensorLike,
    as_dtype,
    operand,
)
from simamp.framework.c_ops.searching import positions
from simamp.framework.checks import expect
from simamp.framework.runtime import composition, is_static
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import indexing as ops
from simamp.ops.creation import filled
from simamp.paddle import _C_ops
from simamp.paddle.tensor.creation import to_tensor
from simamp.paddle.tensor.manipulation import unsqueeze

__all__: list[str] = []

_ALL = builtins.slice(None)
_Index = TensorLike | slice | EllipsisType | None
_Item = Tensor | int | slice | EllipsisType | None
_Key = _Index | tuple[_Index, ...]


@method
def __getitem__(x: Tensor, key: _Key) -> Tensor:
    if _is_whole_mask(key, x):
        return _C_ops.masked_select(x, key)
    subscript, indices = _parse(x, key)
    if indices and composition() < 2:
        return run(ops.Index(subscript), x, *indices)
    result = _sliced(x, subscript)
    if indices:
        rest = (
            _ALL if isinstance(i, builtins.slice) else i
            for i in subscript
            if not isinstance(i, int)
        )
        return run(ops.Index(tuple(rest)), result, *indices)
    return unsqueeze(result, _new_axes(subscript, x.ndim)) if None in subscript else result


def _sliced(x: Tensor, subscript: ops.Subscript) -> Tensor:
    """What the integers and the slices select."""
    items = tuple(_ALL if i == ops.TENSOR else i for i in subscript if i not in (None, ops.FLAG))
    if _takes_all(x, items):
        return x
    strided = any(isinstance(i, builtins.slice) and i.step not in (None, 1) for i in items)
    return run((ops.StridedSlice if strided else ops.Slice)(items), x)


def _is_whole_mask(key: object, x: Tensor) -> TypeGuard[Tensor]:
    """Paddle has ops of their own for these."""
    is_mask = isinstance(key, Tensor) and key._array.dtype == BOOL and key.shape == x.shape
    return is_mask and x.ndim > 0 and composition() >= 2


def _takes_all(x: Tensor, sliced: ops.Subscript) -> bool:
    """Paddle then issues no op. In eager mode it also sees through bounds such as `0:len(x)`."""
    if all(item in (..., _ALL) for item in sliced):
        return True
    if composition() < 2 or is_static() or len(sliced) > x.ndim:
        return False
    pairs = zip(sliced, x.shape, strict=False)
    return all(isinstance(s, builtins.slice) and s.indices(n) == (0, n, 1) for s, n in pairs)


@method
def __setitem__(x: Tensor, key: _Key, value: TensorLike) -> None:
    expect(
        isinstance(value, Tensor | np.ndarray | int | float),
        "(InvalidArgument) The assign value allows Tensor, numpy.ndarray, integer, float, "
        f"complex or bool, but received {type(value).__name__}.",
        ValueError,
    )
    if isinstance(value, int | float) and _is_whole_mask(key, x):
        _C_ops.masked_fill_(x, key, operand(value, x))
        return
    subscript, indices = _parse(x, key)
    kind = ops.SetValue
    if composition() >= 2 and not is_static():
        if isinstance(value, int | float):  # Paddle's op holds it, so no op makes it.
            value = Tensor._of(filled((), value, x._array.dtype), x._place)
        else:
            kind = ops.SetValueWithTensor
        kind = ops.IndexAssign if indices else kind
    run.in_place(kind(subscript), x, as_dtype(operand(value, x), x.dtype), *indices)


def _parse(x: Tensor, key: Any) -> tuple[ops.Subscript, list[Tensor]]:
    """A subscript of plain values, and the index tensors that it refers to."""
    items = [_item(item, x) for item in (key if isinstance(key, tuple) else (key,))]
    skipped = x.ndim - sum(map(_axes_taken, items))
    expect(
        skipped >= 0 and sum(item is ... for item in items) < 2,
        f"(InvalidArgument) Too many indices, or ellipses, for a tensor of dimension {x.ndim}.",
        ValueError,
    )
    subscript: list[int | slice | EllipsisType | str | None] = []
    indices: list[Tensor] = []
    axis = 0
    for item in items:
        if not isinstance(item, Tensor):
            subscript.append(item)
        elif item._array.dtype != BOOL:
            indices.append(item)
            subscript.append(ops.TENSOR)
        elif item.ndim:
            _check_mask(item, x.shape[axis : axis + item.ndim])
            indices += positions(item)
            subscript += [ops.TENSOR] * item.ndim
        else:
            indices += positions(unsqueeze(item, 0))
            subscript.append(ops.FLAG)
        axis += skipped if item is ... else _axes_taken(item)
    return tuple(subscript), indices


def _item(item: Any, x: Tensor) -> _Item:
    if isinstance(item, builtins.slice):
        bounds = (item.start, item.stop, item.step)
        expect(
            not any(isinstance(bound, float) for bound in bounds),
            "(InvalidArgument) slice indices only allow None, integers and tensors, not float.",
            ValueError,
        )
        return builtins.slice(*(b if b is None else int(b) for b in bounds))
    if isinstance(item, list | tuple | range):
        item = to_tensor(list(item), "int64" if _is_empty(item) else None, x.place)
    elif isinstance(item, bool | np.ndarray):
        item = to_tensor(item, place=x.place)
    if isinstance(item, Tensor) and (item.ndim or item._array.dtype == BOOL):
        return item
    if item is None or item is ...:
        return item
    try:
        return operator.index(item)
    except TypeError:
        raise ValueError(f"(InvalidArgument) {item!r:.80} cannot serve as an index.") from None


def _is_empty(item: object) -> bool:
    return isinstance(item, list | tuple | range) and all(map(_is_empty, item))


def _axes_taken(item: _Item) -> int:
    if isinstance(item, Tensor) and item._array.dtype == BOOL:
        return item.ndim
    return item is not None and item is not ...


def _check_mask(mask: Tensor, covered: list[int]) -> None:
    if mask.shape != covered:
        raise IndexError(
            f"(OutOfRange) a mask of shape {list(mask.shape)} does not fit {list(covered)}."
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
