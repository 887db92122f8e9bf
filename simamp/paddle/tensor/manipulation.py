"""Changing shapes, and joining and cutting tensors."""

import functools
from collections.abc import Sequence
from typing import Any

from simamp.framework.arguments import Axes, integers, spread, with_out
from simamp.framework.lacking import lacks, refuse
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import layout as ops

__all__ = [
    "broadcast_to", "cat", "chunk", "concat", "expand", "expand_as", "flatten", "flip", "meshgrid",
    "reshape", "reshape_", "roll", "split", "squeeze", "stack", "t", "tile", "transpose", "tril",
    "triu", "unbind", "unsqueeze", "unstack",
]  # fmt: skip


def reshape(x: Tensor, shape: Any, name: str | None = None) -> Tensor:
    return run(ops.Reshape(integers(shape)), x)


@method
def reshape_(x: Tensor, shape: Any, name: str | None = None) -> Tensor:
    return run.in_place(ops.Reshape(integers(shape)), x)


@method
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    return run(ops.Flatten(start_axis, stop_axis), x)


@method
def squeeze(x: Tensor, axis: Axes = None, name: str | None = None) -> Tensor:
    return run(ops.Squeeze(integers(axis)), x)


@method
def unsqueeze(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    return run(ops.Unsqueeze(integers(axis)), x)


@method
def transpose(x: Tensor, perm: Any, name: Any = None) -> Tensor:
    """Two integers in place of `perm` name two axes to swap."""
    if isinstance(perm, int) and isinstance(name, int):
        order = list(range(x.ndim))
        order[perm], order[name] = order[name], order[perm]
        perm = order
    return run(ops.Transpose(integers(perm)), x)


@method
def t(input: Tensor, name: str | None = None) -> Tensor:
    if input.ndim > 2:
        raise ValueError(f"Input(input) only support N-D (N<=2) tensor, but it is {input.ndim}-D.")
    return transpose(input, [1, 0]) if input.ndim == 2 else input


def expand(x: Tensor, shape: Any, name: str | None = None) -> Tensor:
    return run(ops.Expand(integers(shape)), x)


@method
def broadcast_to(x: Tensor, shape: Any, name: str | None = None) -> Tensor:
    return expand(x, shape)


@method
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    if -1 in y.shape:
        lacks("expand_as to a shape with a dynamic dimension")
    return run(ops.ExpandAs(integers(y.shape)), x)


def tile(x: Tensor, repeat_times: Any, name: str | None = None) -> Tensor:
    return run(ops.Tile(integers(repeat_times)), x)


def _add_spreading_method(function: Any, keyword: str) -> None:
    """As methods, these also take their integers as separate arguments."""

    def as_method(x: Tensor, *values: Any, name: str | None = None, **given: Any) -> Tensor:
        return function(x, spread(values[0], values[1:]) if values else given.pop(keyword), **given)

    method(functools.wraps(function)(as_method))


_add_spreading_method(reshape, "shape")
_add_spreading_method(expand, "shape")
_add_spreading_method(tile, "repeat_times")
setattr(Tensor, "T", property(lambda x: transpose(x, range(x.ndim)[::-1]) if x.ndim > 1 else x))  # noqa: B010
setattr(Tensor, "mT", property(lambda x: transpose(x, -2, -1)))  # noqa: B010


@method
def roll(x: Tensor, shifts: Any, axis: Axes = None, name: str | None = None) -> Tensor:
    return run(ops.Roll(integers(shifts), integers(axis) or None), x)


@method
def flip(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    return run(ops.Flip(integers(axis)), x)


@method
@with_out
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    return run(ops.Triangle(True, diagonal), x)


@method
@with_out
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    return run(ops.Triangle(False, diagonal), x)


@with_out
def concat(x: Sequence[Tensor], axis: Any = 0, name: str | None = None) -> Tensor:
    return run(ops.Concat(int(axis)), *x)


cat = concat


@with_out
def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    return run(ops.Stack(axis), *x)


@method
def split(x: Tensor, num_or_sections: Any, axis: Any = 0, name: str | None = None) -> list[Tensor]:
    op = ops.SplitEvenly if isinstance(num_or_sections, int) else ops.Split
    return run.outputs(op(int(axis), integers(num_or_sections)), x)


@method
def chunk(x: Tensor, chunks: int, axis: Any = 0, name: str | None = None) -> list[Tensor]:
    return split(x, chunks, axis)


@method
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    if num not in (None, x.shape[axis]):
        raise ValueError(f"`num` must be the length of axis {axis}, {x.shape[axis]}, not {num}.")
    return run.outputs(ops.Unstack(axis), x)


@method
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    return run.outputs(ops.Unbind(axis), input)


def meshgrid(*args: Any, **kwargs: Any) -> list[Tensor]:
    refuse("meshgrid", indexing=kwargs.get("indexing") not in (None, "ij"))
    vectors = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    shape = [x.size for x in vectors]
    return [
        expand(reshape(x, [-1 if other == axis else 1 for other in range(len(shape))]), shape)
        for axis, x in enumerate(vectors)
    ]
