"""Casting, reshaping, joining, cutting and gathering."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.framework.arguments import (
    Axes,
    IntArray,
    Scalar,
    TensorFunction,
    deliver,
    integers,
    operand,
    with_out,
)
from simamp.framework.c_ops import searching
from simamp.framework.checks import expect_type
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.keyword_aliases import aliased
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import composition, is_static
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import binary, creation, indexing, layout
from simamp.paddle import _C_ops
from simamp.paddle.tensor.linalg import transpose

__all__ = [
    "broadcast_to",
    "cast",
    "chunk",
    "concat",
    "expand",
    "expand_as",
    "fill_",
    "flatten",
    "flip",
    "gather",
    "gather_nd",
    "masked_fill",
    "repeat_interleave",
    "reshape",
    "reshape_",
    "roll",
    "scatter",
    "slice",
    "split",
    "squeeze",
    "stack",
    "take_along_axis",
    "tile",
    "transpose",
    "unbind",
    "unique",
    "unsqueeze",
    "unstack",
    "zero_",
]  # fmt: skip


@method
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    return run(creation.Cast(numpy_dtype(dtype)), x)


def _spreading(function: TensorFunction) -> TensorFunction:
    """Let the shape, which comes second, also be given as separate integers."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Tensor:
        if len(args) > 2 and isinstance(args[2], int | np.integer | Tensor):
            return function(args[0], args[1:], **kwargs)
        return function(*args, **kwargs)

    return wrapper


@method
@aliased
@_spreading
def reshape(x: Tensor, shape: IntArray, name: str | None = None) -> Tensor:
    return x if _has_already(x, shape) else run(layout.Reshape(integers(shape)), x)


@method
def reshape_(x: Tensor, shape: IntArray, name: str | None = None) -> Tensor:
    return x if _has_already(x, shape) else run.in_place(layout.Reshape(integers(shape)), x)


def _has_already(x: Tensor, shape: IntArray) -> bool:
    """In eager mode Paddle then issues no op, and hands `x` itself back."""
    is_listed = isinstance(shape, list | tuple)
    return is_listed and composition() >= 2 and not is_static() and [*integers(shape)] == x.shape


@method
@aliased
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    return run(layout.Flatten(start_axis, stop_axis), x)


@method
@aliased
def squeeze(x: Tensor, axis: Axes = None, name: str | None = None) -> Tensor:
    return run(layout.Squeeze(integers(axis)), x)


@method
@aliased
def unsqueeze(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    return run(layout.Unsqueeze(integers(axis)), x)


@method
@aliased
@_spreading
def expand(x: Tensor, shape: IntArray, name: str | None = None) -> Tensor:
    return run(layout.Expand(integers(shape)), x)


@method
@aliased
def broadcast_to(x: Tensor, shape: IntArray, name: str | None = None) -> Tensor:
    return expand(x, shape)


expand_as = method(_C_ops.expand_as)


@aliased
def tile(x: Tensor, repeat_times: IntArray, name: str | None = None) -> Tensor:
    return run(layout.Tile(integers(repeat_times)), x)


@functools.wraps(tile)
def _tile_method(*args: Any, **kwargs: Any) -> Tensor:
    """A second integer is the name to Paddle, and a third is an error."""
    if len(args) <= 3:
        return tile(*args, **kwargs)
    paddle_rejects(TypeError("tile() takes from 2 to 3 positional arguments. Pass a list."))
    return tile(args[0], args[1:], **kwargs)


method(_tile_method)


roll = method(_C_ops.roll)


@method
def flip(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    return run(layout.Flip(integers(axis)), x)


@aliased
@with_out
def concat(x: Sequence[Tensor], axis: int | Tensor = 0, name: str | None = None) -> Tensor:
    expect_type(list | tuple, ValueError, x=x)
    return run(layout.Concat(int(axis)), *x)


@aliased
@with_out
def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    expect_type(list | tuple, ValueError, x=x)
    return run(layout.Stack(axis), *x)


@method
def split(
    x: Tensor, num_or_sections: IntArray, axis: int | Tensor = 0, name: str | None = None
) -> list[Tensor]:
    op = layout.SplitEvenly if isinstance(num_or_sections, int) else layout.Split
    return run.outputs(op(int(axis), integers(num_or_sections)), x)


@method
@aliased
def chunk(x: Tensor, chunks: int, axis: int | Tensor = 0, name: str | None = None) -> list[Tensor]:
    return split(x, chunks, axis)


@method
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    return _C_ops.unstack(x, axis, x.shape[axis] if num is None else num)


@method
@aliased
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    return run.outputs(layout.Unbind(axis), input)


@method
def masked_fill(x: Tensor, mask: Tensor, value: Scalar, name: str | None = None) -> Tensor:
    return run(binary.MaskedFill(), operand(value, x), x, cast(mask, "bool"))


def slice(input: Tensor, axes: Sequence[int], starts: IntArray, ends: IntArray) -> Tensor:
    return _C_ops.slice(input, axes, starts, ends)


@method
def gather(
    x: Tensor,
    index: Tensor,
    axis: int | Tensor | None = None,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    if isinstance(index, int) and isinstance(axis, Tensor):  # PyTorch's order, and its meaning.
        return take_along_axis(x, axis, index, broadcast=False, out=out)
    return deliver(run(indexing.Gather(0 if axis is None else int(axis)), x, index), out)


def _also_along_an_axis(by_rows: TensorFunction) -> TensorFunction:
    """Paddle's `scatter` has PyTorch's form too, which it tells by the axis."""

    @functools.wraps(by_rows)
    def either(*args: Any, **kwargs: Any) -> Tensor:
        along_axis = isinstance(args[1], int) if len(args) > 1 else "dim" in kwargs
        return _scatter_along(*args, **kwargs) if along_axis else by_rows(*args, **kwargs)

    return either


@method
@_also_along_an_axis
def scatter(
    x: Tensor,
    index: Tensor,
    updates: Tensor,
    overwrite: bool = True,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return _C_ops.scatter(x, index, updates, overwrite, out=out)


def _scatter_along(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Scalar | None = None,
    reduce: str | None = None,
    out: Tensor | None = None,
    value: Scalar | None = None,
) -> Tensor:
    values = value if src is None else src
    if values is None or (src is not None and value is not None):
        raise TypeError("paddle.scatter needs either `src` or `value`.")
    if not isinstance(values, Tensor):
        values = _C_ops.full_like(index, values, input.dtype)
    return _C_ops.put_along_axis(input, index, values, dim, reduce or "assign", out=out)


@method
@aliased
def repeat_interleave(
    x: Tensor,
    repeats: int | Tensor,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    if axis is None:
        x, axis = x if x.ndim == 1 else flatten(x), 0
    total = -1 if output_size is None else output_size
    if not isinstance(repeats, Tensor):
        return _C_ops.repeat_interleave(x, repeats, axis, total)
    each = repeats if repeats.ndim else reshape(repeats, [1])
    return _C_ops.repeat_interleave_with_tensor_index(x, each, axis, total)


@method
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    return run(indexing.GatherNd(), x, index)


@method
@aliased
@with_out
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    if broadcast:
        shape = list(arr.shape)
        shape[axis] = indices.shape[axis]
        indices, arr = broadcast_to(indices, shape), broadcast_to(arr, arr.shape)
    return run(indexing.TakeAlongAxis(axis), arr, indices)


@method
def fill_(x: Tensor, value: Scalar) -> Tensor:
    expect_type(int | float, value=value)
    return _C_ops.fill_(x, value)


@method
def zero_(x: Tensor) -> Tensor:
    return fill_(x, 0)


@method
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """The values are sorted whatever `sorted` says, as in Paddle."""
    wanted = return_index, return_inverse, return_counts
    results = searching.unique(x, *wanted, integers(axis), dtype)
    if 0 in x.shape:  # Paddle gives an empty tensor back in its own shape.
        results = (run(creation.Assign(), x), *results[1:])
    return tuple(each for each in results if each is not None) if any(wanted) else results[0]
