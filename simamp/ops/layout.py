"""Ops that rearrange elements without looking at them."""

import itertools
import math

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.engine.registry import Names
from simamp.ops.shapes import (
    broadcast,
    one_axis,
    same_dtype,
    scatter_add_rounded,
    unbroadcast,
    with_length,
)


class Rearrange(Op):
    """Moves the elements of one tensor into a new shape."""

    moves_data = True

    def infer(self, x: Shaped) -> Spec:
        return Spec(self.new_shape(x.shape), x.dtype)

    def new_shape(self, shape: Shape) -> Shape:
        return shape


class Regroup(Rearrange):
    """Keeps the elements in their order."""

    is_view = True
    is_strided = False

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x.reshape(self.new_shape(x.shape))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return dy.reshape(saved.shape())


class Reshape(Regroup):
    name = "reshape"
    old_ir_name = "reshape2"
    #: 0 copies the input's dimension, and -1 takes what is left.
    shape: Shape

    def new_shape(self, shape: Shape) -> Shape:
        size = math.prod(shape)
        target = [
            shape[axis] if n == 0 and size and axis < len(shape) else n
            for axis, n in enumerate(self.shape)
        ]
        known = math.prod(n for n in target if n != -1)
        if target.count(-1) == 1 and known:
            target[target.index(-1)] = size // known
        if math.prod(target) != size or any(n < 0 for n in target):
            raise self.invalid(f"the shape {list(shape)} cannot become {list(self.shape)}.")
        return tuple(target)


class Flatten(Regroup):
    name = "flatten_contiguous_range"
    phi_name = "flatten"
    first: int
    last: int

    def new_shape(self, shape: Shape) -> Shape:
        first, last = (one_axis(self, axis, len(shape)) for axis in (self.first, self.last))
        if first > last:
            raise self.invalid("The stop_axis should be larger than start_axis.")
        return (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])


class Squeeze(Regroup):
    name = "squeeze2"
    phi_name = "squeeze"
    #: Empty for every axis. One whose length is not 1 stays.
    axes: tuple[int, ...]

    def new_shape(self, shape: Shape) -> Shape:
        axes = {one_axis(self, axis, len(shape)) for axis in self.axes} or range(len(shape))
        return tuple(n for axis, n in enumerate(shape) if n != 1 or axis not in axes)


class Unsqueeze(Regroup):
    name = "unsqueeze2"
    phi_name = "unsqueeze"
    #: Inserted one after another.
    axes: tuple[int, ...]

    def new_shape(self, shape: Shape) -> Shape:
        lengths = list(shape)
        for axis in self.axes:
            lengths.insert(one_axis(self, axis, len(lengths) + 1), 1)
        return tuple(lengths)


class Transpose(Rearrange):
    name = "transpose2"
    phi_name = "transpose"
    is_view = True
    order: tuple[int, ...]

    def new_shape(self, shape: Shape) -> Shape:
        if sorted(one_axis(self, axis, len(shape)) for axis in self.order) != [*range(len(shape))]:
            raise self.invalid(
                f"perm {list(self.order)} must name each axis of {list(shape)} once."
            )
        return tuple(shape[axis] for axis in self.order)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x.transpose(self.order)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.moveaxis(dy, range(dy.ndim), self.order)


class Expand(Rearrange):
    name = "expand_v2"
    #: -1 keeps the input's dimension.
    shape: Shape

    def new_shape(self, shape: Shape) -> Shape:
        extra = len(self.shape) - len(shape)
        pairs = list(zip(shape, self.shape[max(extra, 0) :], strict=False))
        if (
            extra < 0
            or -1 in self.shape[:extra]
            or any(a not in (1, b) and b != -1 for a, b in pairs)
        ):
            raise self.invalid(f"the shape {list(shape)} cannot expand to {list(self.shape)}.")
        return (*self.shape[:extra], *(old if new == -1 else new for old, new in pairs))

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.broadcast_to(x, self.new_shape(x.shape))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return unbroadcast(on, dy, saved.shape())


class ExpandAs(Expand):
    """Where the shape is dynamic, the tensor that has it comes as a second input."""

    name = "expand_as_v2"
    differentiable = 1

    def infer(self, x: Shaped, like: Shaped | None = None) -> Spec:
        if like is None:
            return super().infer(x)
        if broadcast(self, like.shape, x.shape) != like.shape:
            raise self.invalid(f"the shape {list(x.shape)} cannot expand to {list(like.shape)}.")
        return Spec(like.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, like: Array | None = None) -> Array:
        return super().forward(on, x) if like is None else np.broadcast_to(x, like.shape)


class Tile(Rearrange):
    name = "tile"
    repeats: tuple[int, ...]

    def new_shape(self, shape: Shape) -> Shape:
        return tuple(repeats * n for repeats, n in self._pairs(shape))

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.tile(x, self.repeats)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        copies = dy.reshape([*itertools.chain(*self._pairs(saved.shape()))])
        return on.sum(copies, tuple(range(0, copies.ndim, 2))).reshape(saved.shape())

    def _pairs(self, shape: Shape) -> list[tuple[int, int]]:
        return [*itertools.zip_longest(self.repeats[::-1], shape[::-1], fillvalue=1)][::-1]


class Roll(Rearrange):
    name = "roll"
    shifts: tuple[int, ...]
    #: None rolls the flattened tensor.
    axes: tuple[int, ...] | None

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.roll(x, self.shifts, self.axes)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.roll(dy, [-shift for shift in self.shifts], self.axes)


class Flip(Rearrange):
    name = "flip"
    axes: tuple[int, ...]

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.flip(x, self.axes)

    def reverse(self, x: Shaped) -> Op:
        return self


class Triangle(Rearrange):
    lower: bool
    diagonal: int

    @classmethod
    def declared_names(cls) -> list[Names]:
        return [Names.of("tril"), Names.of("triu")]

    @property
    def label(self) -> str:
        return "tril" if self.lower else "triu"

    def new_shape(self, shape: Shape) -> Shape:
        if len(shape) < 2:
            raise self.invalid(f"the input needs at least 2 dimensions, not {len(shape)}.")
        return shape

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return (np.tril if self.lower else np.triu)(x, self.diagonal)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self.forward(on, dy)


class Pad(Rearrange):
    name = "pad"
    #: How many elements to add before and after, on each axis.
    widths: tuple[tuple[int, int], ...]
    #: One of numpy's modes: constant, reflect, edge or wrap.
    mode: str = "constant"
    value: float = 0.0

    def new_shape(self, shape: Shape) -> Shape:
        if len(self.widths) != len(shape) or any(min(pair) < 0 for pair in self.widths):
            raise self.invalid(f"the shape {list(shape)} cannot take the padding {self.widths}.")
        if self.mode == "reflect" and any(
            0 < n <= max(pair) for n, pair in zip(shape, self.widths, strict=True)
        ):
            paddle_rejects(self.invalid("in reflect mode, a dimension must exceed its padding."))
        return tuple(
            before + n + after for n, (before, after) in zip(shape, self.widths, strict=True)
        )

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if self.mode != "constant":
            return x.reshape(-1)[self._sources(x.shape)]
        result = np.full(self.new_shape(x.shape), on.constant(self.value).astype(x.dtype))
        result[self._interior(x.shape)] = x
        return result

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        shape = saved.shape()
        if self.mode == "constant":
            return dy[self._interior(shape)]
        return scatter_add_rounded(on, math.prod(shape), self._sources(shape), dy).reshape(shape)

    def _interior(self, shape: Shape) -> tuple[slice, ...]:
        return tuple(slice(lead, lead + n) for n, (lead, _) in zip(shape, self.widths, strict=True))

    def _sources(self, shape: Shape) -> Array:
        positions = np.arange(math.prod(shape)).reshape(shape)
        return np.pad(positions, self.widths, self.mode)  # type: ignore[call-overload]


class Pad3d(Pad):
    name = "pad3d"


class Concat(Op):
    name = "concat"
    moves_data = True
    axis: int

    def infer(self, first: Shaped, *others: Shaped) -> Spec:
        same_dtype(self, first, *others)
        axis = one_axis(self, self.axis, len(first.shape))
        shapes = [x.shape for x in (first, *others)]
        rests = [with_length(shape, axis, 0) for shape in shapes]
        if not all(shapes) or any(rest != rests[0] for rest in rests):
            raise self.invalid(f"the shapes {shapes} must agree except on axis {axis}.")
        return Spec(with_length(first.shape, axis, sum(s[axis] for s in shapes)), first.dtype)

    def forward(self, on: Arithmetic, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, ...]:
        return _cut(dy, [x.shape[self.axis] for x in saved.inputs], self.axis)


class Stack(Op):
    name = "stack"
    moves_data = True
    axis: int

    def infer(self, first: Shaped, *others: Shaped) -> Spec:
        same_dtype(self, first, *others)
        if any(other.shape != first.shape for other in others):
            raise self.invalid("all the inputs must have one shape.")
        axis = one_axis(self, self.axis, len(first.shape) + 1)
        return Spec((*first.shape[:axis], 1 + len(others), *first.shape[axis:]), first.dtype)

    def forward(self, on: Arithmetic, *parts: Array) -> Array:
        return np.stack(parts, self.axis)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, ...]:
        return tuple(np.moveaxis(dy, self.axis, 0))


class Cut(Op):
    """Cuts a tensor into parts."""

    moves_data = True
    fans_out = True
    axis: int

    def filled(self, dys: tuple[Array | None, ...], saved: Saved) -> list[Array]:
        pairs = zip(dys, saved.outputs, strict=True)
        return [np.zeros_like(part) if dy is None else dy for dy, part in pairs]


class Split(Cut):
    name = "split"
    gradient_counted_as = Concat
    #: The length of each part, where one may be -1.
    sections: tuple[int, ...]

    def infer(self, x: Shaped) -> tuple[Spec, ...]:
        axis = one_axis(self, self.axis, len(x.shape))
        return tuple(
            Spec(with_length(x.shape, axis, n), x.dtype) for n in self._lengths(x.shape[axis])
        )

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, ...]:
        return _cut(x, self._lengths(x.shape[self.axis]), self.axis)

    def backward(self, on: Arithmetic, dy: tuple[Array | None, ...], saved: Saved) -> Array:
        return np.concatenate(self.filled(dy, saved), self.axis)

    def _lengths(self, total: int) -> list[int]:
        rest = total - sum(n for n in self.sections if n != -1)
        lengths = [rest if n == -1 else n for n in self.sections]
        if sum(lengths) != total or min(lengths) < 0:
            raise self.invalid(f"the sections {list(self.sections)} do not add up to {total}.")
        return lengths


class SplitEvenly(Split):
    """`sections` holds one number: how many parts."""

    name = "split_with_num"

    def _lengths(self, total: int) -> list[int]:
        (count,) = self.sections
        if count < 1 or total % count:
            raise self.invalid(f"a dimension of {total} cannot be split into {count} equal parts.")
        return [total // count] * count


class Unstack(Cut):
    name = "unstack"

    def infer(self, x: Shaped) -> tuple[Spec, ...]:
        axis = one_axis(self, self.axis, len(x.shape))
        return (Spec(with_length(x.shape, axis), x.dtype),) * x.shape[axis]

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, ...]:
        return tuple(np.moveaxis(x, self.axis, 0))

    def backward(self, on: Arithmetic, dy: tuple[Array | None, ...], saved: Saved) -> Array:
        return np.stack(self.filled(dy, saved), self.axis)


class Unbind(Unstack):
    name = "unbind"
    gradient_counted_as = Stack
    is_view = True

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, ...]:
        parts = np.moveaxis(x, self.axis, 0)
        return tuple(parts[index, ...] for index in range(len(parts)))


def _cut(x: Array, lengths: list[int], axis: int) -> tuple[Array, ...]:
    return tuple(np.split(x, [*itertools.accumulate(lengths[:-1])], axis))
