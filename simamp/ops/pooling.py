"""Maximum and average pooling over fixed or adaptive windows."""

import math
from typing import NamedTuple

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved, Shape, Shaped, Spec
from simamp.ops.convolution import Image, Padding, Pair, same_padding
from simamp.ops.shapes import has_rank, scatter_add


class _Spans(NamedTuple):
    """Where the windows start and stop along one axis. They may reach into the padding."""

    starts: Array
    stops: Array


class Pool2d(Image):
    name = "pool2d"
    is_max: bool
    #: The size of a window or, if adaptive, of the result.
    kernel: Pair
    stride: Pair = (1, 1)
    padding: Padding = ((0, 0), (0, 0))
    adaptive: bool = False
    ceil_mode: bool = False
    #: Leave the padding out of an average.
    exclusive: bool = True

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, 4)
        shape = self.planar_shape(x.shape)
        counts = self._counts(shape[2:])
        if min(counts) < 1:
            raise self.invalid(f"the window is larger than the padded input of size {shape[2:]}.")
        return Spec(self.shape_as_given((*shape[:2], *counts)), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        x = self.planar(x)
        table, counts = self._windows(x.shape[2:])
        values = self._values(x, table)
        if self.is_max:  # Paddle starts each window from the lowest finite float32.
            lowest = np.asarray(np.finfo(np.float32).min, x.dtype)
            pooled = extrema.maximum(extrema.reduce_max(values, (1,)), lowest)
        else:
            pooled = on.sum(values, (1,)) / counts.astype(x.dtype)
        return self.as_given(pooled.reshape(*x.shape[:2], *counts.shape))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        shape = self.planar_shape(saved.shape())
        table, counts = self._windows(shape[2:])
        images, slots = math.prod(shape[:2]), math.prod(shape[2:]) + 1
        dy = self.planar(dy).reshape(images, 1, *counts.shape)
        if self.is_max:  # The first of equal maxima takes it all.
            winners = self._values(self.planar(saved.x), table).argmax(1, keepdims=True)
            targets, shares = np.take_along_axis(table[None], winners, 1), dy
        else:
            targets = table[None]
            shares = np.broadcast_to(dy / counts.astype(dy.dtype), (images, *table.shape))
        positions = np.arange(images).reshape(-1, 1, 1, 1) * slots + targets
        dx = scatter_add(images * slots, positions, shares).reshape(images, slots)
        return self.as_given(dx[:, :-1].reshape(shape))

    def _values(self, x: Array, table: Array) -> Array:
        """(image, element of the window, row, column)."""
        flat = x.reshape(math.prod(x.shape[:2]), math.prod(x.shape[2:]))
        outside = np.full((len(flat), 1), -np.inf if self.is_max else 0, x.dtype)
        return np.concatenate([flat, outside], 1).take(table, 1)

    def _windows(self, size: Shape) -> tuple[Array, Array]:
        """Each window's flat positions, with one past the image for padding; and its divisor."""
        positions, inside, counts = [], [], []
        for n, (starts, stops) in zip(size, self._spans(size), strict=True):
            reach = starts + np.arange((stops - starts).max())[:, None]
            positions.append(reach)
            inside.append((reach >= 0) & (reach < np.minimum(stops, n)))
            counts.append(inside[-1].sum(0) if self.exclusive else stops - starts)
        rows, columns = (slice(None), None, slice(None), None), (None, slice(None), None)
        flat = positions[0][rows] * size[1] + positions[1][columns]
        table = np.where(inside[0][rows] & inside[1][columns], flat, math.prod(size))
        return table.reshape(-1, *table.shape[2:]), np.outer(*counts)

    def _spans(self, size: Shape) -> list[_Spans]:
        if self.adaptive:
            return [
                _Spans(np.arange(count) * n // count, -(-np.arange(1, count + 1) * n // count))
                for n, count in zip(size, self.kernel, strict=True)
            ]
        spans = []
        axes = zip(
            size, self.kernel, self.stride, self._padding(size), self._counts(size), strict=True
        )
        for n, k, s, (before, _), count in axes:
            starts = np.arange(count) * s - before
            # Paddle ends a window as if the padding after the image were as wide as that before it.
            spans.append(_Spans(starts, np.minimum(starts + k, n + before)))
        return spans

    def _counts(self, size: Shape) -> Shape:
        """How many windows there are along each axis."""
        if self.adaptive:
            return self.kernel
        counts = []
        for n, k, s, pad in zip(size, self.kernel, self.stride, self._padding(size), strict=True):
            room = n + sum(pad) - k
            counts.append((-(-room // s) if self.ceil_mode else room // s) + 1)
        return tuple(counts)

    def _padding(self, size: Shape) -> tuple[Pair, Pair]:
        if isinstance(self.padding, str):
            return same_padding(size, self.kernel, self.stride)
        return self.padding
