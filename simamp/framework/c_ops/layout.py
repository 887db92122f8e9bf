"""Changing shapes, padding, and joining and cutting tensors."""

import functools
from collections.abc import Sequence

import numpy as np

from simamp.framework.arguments import (
    IntArray,
    Scalar,
    integers,
    is_channels_last,
    number,
    with_out,
)
from simamp.framework.c_ops.binary import bitwise_or
from simamp.framework.c_ops.creation import full_like
from simamp.framework.checks import expect
from simamp.framework.keyword_aliases import aliased
from simamp.framework.runtime import composition
from simamp.framework.tensor import Tensor, run
from simamp.ops import layout as ops
from simamp.ops.grids import Meshgrid
from simamp.ops.indexing import Slice

__all__ = [
    "broadcast_tensors", "concat", "expand", "expand_as", "flatten", "flatten_", "flip", "meshgrid",
    "pad", "pad3d", "reshape", "reshape_", "roll", "split", "split_with_num", "squeeze", "squeeze_",
    "stack", "tile", "transpose", "transpose_", "tril", "tril_", "triu", "triu_", "unbind",
    "unsqueeze", "unsqueeze_", "unstack",
]  # fmt: skip

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def reshape(x: Tensor, shape: IntArray) -> Tensor:
    return run(ops.Reshape(integers(shape)), x)


def reshape_(x: Tensor, shape: IntArray) -> Tensor:
    return run.in_place(ops.Reshape(integers(shape)), x)


def flatten(x: Tensor, start_axis: int = 1, stop_axis: int = 1) -> Tensor:
    return run(ops.Flatten(start_axis, stop_axis), x)


def flatten_(x: Tensor, start_axis: int = 1, stop_axis: int = 1) -> Tensor:
    return run.in_place(ops.Flatten(start_axis, stop_axis), x)


def squeeze(x: Tensor, axis: IntArray = ()) -> Tensor:
    return run(ops.Squeeze(integers(axis)), x)


def squeeze_(x: Tensor, axis: IntArray = ()) -> Tensor:
    return run.in_place(ops.Squeeze(integers(axis)), x)


def unsqueeze(x: Tensor, axis: IntArray = ()) -> Tensor:
    return run(ops.Unsqueeze(integers(axis)), x)


def unsqueeze_(x: Tensor, axis: IntArray = ()) -> Tensor:
    return run.in_place(ops.Unsqueeze(integers(axis)), x)


def transpose(x: Tensor, perm: IntArray) -> Tensor:
    return run(ops.Transpose(integers(perm)), x)


def transpose_(x: Tensor, perm: IntArray) -> Tensor:
    return run.in_place(ops.Transpose(integers(perm)), x)


def expand(x: Tensor, shape: IntArray = ()) -> Tensor:
    return run(ops.Expand(integers(shape)), x)


@aliased
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    if -1 in y.shape:
        return run(ops.ExpandAs(()), x, y)
    return run(ops.ExpandAs(integers(y.shape)), x)


def broadcast_tensors(input: Sequence[Tensor]) -> list[Tensor]:
    shape = np.broadcast_shapes(*(x._array.shape for x in input))
    return [x if x._array.shape == shape else expand(x, shape) for x in input]


def meshgrid(inputs: Sequence[Tensor]) -> list[Tensor]:
    same_kind = all(x.ndim <= 1 and x.dtype == inputs[0].dtype for x in inputs)
    if composition() >= 2 and same_kind:
        return run.outputs(Meshgrid(), *inputs)
    expect(same_kind, "(InvalidArgument) meshgrid takes vectors of one dtype.", ValueError)
    axes = range(len(inputs))
    lines = (
        reshape(x, [-1 if other == axis else 1 for other in axes]) for axis, x in enumerate(inputs)
    )
    if not any(-1 in x.shape for x in inputs):
        return [expand(line, [x.size for x in inputs]) for line in lines]
    made = list(lines)
    grid = functools.reduce(bitwise_or, (full_like(line, 0, "bool") for line in made))
    return [expand_as(line, grid) for line in made]


def tile(x: Tensor, repeat_times: IntArray = ()) -> Tensor:
    return run(ops.Tile(integers(repeat_times)), x)


@aliased
def roll(
    x: Tensor, shifts: IntArray, axis: IntArray | None = None, name: str | None = None
) -> Tensor:
    expect(
        integers(axis) or len(integers(shifts)) == 1,
        "(InvalidArgument) roll: with no axis, there must be one shift.",
        ValueError,
    )
    return run(ops.Roll(integers(shifts), integers(axis) or None), x)


def flip(x: Tensor, axis: IntArray) -> Tensor:
    return run(ops.Flip(integers(axis)), x)


@aliased
@with_out
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    return run(ops.Triangle(True, diagonal), x)


def tril_(x: Tensor, diagonal: int = 0) -> Tensor:
    return run.in_place(ops.Triangle(True, diagonal), x)


@aliased
@with_out
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    return run(ops.Triangle(False, diagonal), x)


def triu_(x: Tensor, diagonal: int = 0) -> Tensor:
    return run.in_place(ops.Triangle(False, diagonal), x)


def _widths(paddings: IntArray) -> tuple[tuple[int, int], ...]:
    flat = integers(paddings)
    return tuple(zip(flat[::2], flat[1::2], strict=True))


def pad(x: Tensor, paddings: IntArray, pad_value: Scalar) -> Tensor:
    """The widths go from the first axis."""
    return run(ops.Pad(_widths(paddings), "constant", number(pad_value)), x)


def pad3d(
    x: Tensor,
    paddings: IntArray,
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCDHW",
) -> Tensor:
    """The widths go from the last spatial axis."""
    spatial, none = _widths(paddings)[::-1], (0, 0)
    every = (none, *spatial, none) if is_channels_last(data_format) else (none, none, *spatial)
    if mode == "constant" and min(map(min, every)) < 0:  # A negative width crops.
        kept = (slice(max(-lead, 0), min(tail, 0) or None) for lead, tail in every)
        x = run(Slice(tuple(kept)), x)
        every = tuple((max(lead, 0), max(tail, 0)) for lead, tail in every)
    return run(ops.Pad3d(every, _PAD_MODES[mode], pad_value), x)


@with_out
def concat(x: Sequence[Tensor], axis: int | Tensor = 0) -> Tensor:
    return run(ops.Concat(int(axis)), *x)


@with_out
def stack(x: Sequence[Tensor], axis: int = 0) -> Tensor:
    return run(ops.Stack(axis), *x)


def split(x: Tensor, sections: IntArray, axis: int | Tensor) -> list[Tensor]:
    return run.outputs(ops.Split(int(axis), integers(sections)), x)


def split_with_num(x: Tensor, num: int, axis: int | Tensor) -> list[Tensor]:
    return run.outputs(ops.SplitEvenly(int(axis), (num,)), x)


def unstack(x: Tensor, axis: int, num: int) -> list[Tensor]:
    if num != x.shape[axis]:
        raise ValueError(f"`num` must be the length of axis {axis}, {x.shape[axis]}, not {num}.")
    return run.outputs(ops.Unstack(axis), x)


def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    return run.outputs(ops.Unbind(axis), input)
