"""Pooling over fixed, adaptive or fractional windows, and unpooling."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import INT32, INT64, Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Arrays, Op, Saved, Shape, Shaped, Spec
from simamp.ops.convolution import Image, Padding, Widths, same_padding
from simamp.ops.shapes import has_rank, is_index, scatter_add, scatter_add_rounded

# Paddle starts the search for a maximum from the lowest finite float32.
_LOWEST = np.finfo(np.float32).min


class Spans(NamedTuple):
    """Where the windows start and stop along one axis. They may reach into the padding."""

    starts: Array
    stops: Array


def window_table(size: Shape, spans: list[Spans]) -> Array:
    """Flat positions, with one past the image for padding: (element of the window, row, column)."""
    flat, inside = np.zeros((), INT64), np.ones((), bool)
    for axis, (n, (starts, stops)) in enumerate(zip(size, spans, strict=True)):
        others = [other for other in range(2 * len(size)) if other % len(size) != axis]
        reach = starts + np.arange((stops - starts).max(initial=1))[:, None]
        flat = flat * n + np.expand_dims(reach, others)
        inside = inside & np.expand_dims((reach >= 0) & (reach < np.minimum(stops, n)), others)
    table = np.where(inside, flat, math.prod(size))
    return table.reshape(-1, *table.shape[len(size) :])


class Pooling(Image):
    """Pools along as many axes as its kernel has."""

    is_max: bool
    #: The size of a window or, if adaptive, of the result.
    kernel: Shape
    stride: Shape = (1, 1)
    padding: Padding = ((0, 0), (0, 0))
    adaptive: bool = False
    ceil_mode: bool = False
    #: Leave the padding out of an average.
    exclusive: bool = True

    def _pooled(self, x: Shaped) -> Spec:
        has_rank(self, x, 2 + len(self.kernel))
        if min(self.stride) < 1:
            raise self.invalid(f"the strides must be positive, not {list(self.stride)}.")
        shape = self.planar_shape(x.shape)
        counts = self._counts(shape[2:])
        if min(counts) < 1:
            raise self.invalid(f"the window is larger than the padded input of size {shape[2:]}.")
        return Spec(self.shape_as_given((*shape[:2], *counts)), x.dtype)

    def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array | None:
        if not self.is_max or tangents[0] is None:
            return None
        x, rates = self.planar(saved.x), self.planar(tangents[0])
        table, counts = self._windows(x.shape[2:])
        winners = self._values(x, table).argmax(1, keepdims=True)
        picked = np.take_along_axis(self._values(rates, table), winners, 1)
        return self.as_given(picked.reshape(*x.shape[:2], *counts.shape))

    def _as_images(self, slots: Array, shape: Shape) -> Array:
        slots = slots.reshape(math.prod(shape[:2]), math.prod(shape[2:]) + 1)
        return self.as_given(slots[:, :-1].reshape(shape))

    def _values(self, x: Array, table: Array) -> Array:
        """(image, element of the window, row, column)."""
        flat = x.reshape(math.prod(x.shape[:2]), math.prod(x.shape[2:]))
        outside = np.full((len(flat), 1), -np.inf if self.is_max else 0, x.dtype)
        return np.concatenate([flat, outside], 1).take(table, 1)

    def _windows(self, size: Shape) -> tuple[Array, Array]:
        """The table of the windows, and the divisor of each."""
        spans = self._spans(size)
        table = window_table(size, spans)
        if self.exclusive:
            return table, (table < math.prod(size)).sum(0)
        return table, reduce(np.multiply.outer, [stops - starts for starts, stops in spans])

    def _spans(self, size: Shape) -> list[Spans]:
        if self.adaptive:
            return [
                Spans(np.arange(count) * n // count, -(-np.arange(1, count + 1) * n // count))
                for n, count in zip(size, self.kernel, strict=True)
            ]
        spans = []
        axes = zip(
            size, self.kernel, self.stride, self._padding(size), self._counts(size), strict=True
        )
        for n, k, s, (before, _), count in axes:
            starts = np.arange(count) * s - before
            # Paddle ends a window as if the padding after the image were as wide as that before it.
            spans.append(Spans(starts, np.minimum(starts + k, n + before)))
        return spans

    def _counts(self, size: Shape) -> Shape:
        """How many windows there are along each axis."""
        if self.adaptive:
            return self.kernel
        counts = []
        for n, k, s, pad in zip(size, self.kernel, self.stride, self._padding(size), strict=True):
            room = n + sum(pad) - k
            room += s - 1 if self.ceil_mode else 0
            # Paddle divides towards zero, so a first window may overhang by less than a stride.
            counts.append((-(-room // s) if room < 0 else room // s) + 1)
        return tuple(counts)

    def _padding(self, size: Shape) -> Widths:
        if isinstance(self.padding, str):
            return same_padding(size, self.kernel, self.stride)
        return self.padding


class Pool2d(Pooling):
    name = "pool2d"

    def infer(self, x: Shaped) -> Spec:
        return self._pooled(x)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        x = self.planar(x)
        table, counts = self._windows(x.shape[2:])
        values = self._values(x, table)
        if self.is_max:
            pooled = extrema.maximum(extrema.reduce_max(values, (1,)), np.asarray(_LOWEST, x.dtype))
        else:
            pooled = on.sum(values, (1,)) / counts.astype(x.dtype)
        return self.as_given(pooled.reshape(*x.shape[:2], *counts.shape))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        shape = self.planar_shape(saved.shape())
        table, counts = self._windows(shape[2:])
        images = math.prod(shape[:2])
        dy = self.planar(dy).reshape(images, 1, *counts.shape)
        if self.is_max:  # The first of equal maxima takes it all.
            winners = self._values(self.planar(saved.x), table).argmax(1, keepdims=True)
            targets, shares = np.take_along_axis(table[None], winners, 1), dy
        else:
            targets = table[None]
            shares = np.broadcast_to(dy / counts.astype(dy.dtype), (images, *table.shape))
        return self._as_images(scatter_add(*_slots(shape, targets), shares), shape)


class Pool3d(Pool2d):
    name = "pool3d"


class LpPool2d(Pool2d, kw_only=True):
    """The sum of powers of each window, to the inverse power. No absolute value is taken.

    With an infinite norm, `is_max` is set.
    """

    name = "lp_pool2d"
    norm: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if self.is_max:
            return super().forward(on, x)
        x = self.planar(x)
        table, counts = self._windows(x.shape[2:])
        total = on.sum(self._values(on.power(x, on.constant(self.norm)), table), (1,))
        pooled = on.power(total, on.constant(1 / self.norm))
        return self.as_given(pooled.reshape(*x.shape[:2], *counts.shape))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        if self.is_max:
            return super().backward(on, dy, saved)
        x = self.planar(saved.x)
        table, counts = self._windows(x.shape[2:])
        dy, y = (self.planar(a).reshape(-1, 1, *counts.shape) for a in (dy, saved.y))
        shares = dy * on.power(self._values(x, table) / y, on.constant(self.norm - 1))
        return self._as_images(scatter_add(*_slots(x.shape, table[None]), shares), x.shape)


class MaxPool2dWithIndex(Pooling):
    """Also gives where in its image each maximum lies. A NaN is passed over."""

    name = "max_pool2d_with_index"

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        pooled = self._pooled(x)
        return pooled, Spec(pooled.shape, INT32)

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array]:
        table, counts = self._windows(x.shape[2:])
        values = self._values(x, table)
        values = np.where(values > _LOWEST, values, _LOWEST)
        winners = values.argmax(1, keepdims=True)
        pooled = np.take_along_axis(values, winners, 1)
        mask = np.where(pooled > _LOWEST, np.take_along_axis(table[None], winners, 1), -1)
        shape = (*x.shape[:2], *counts.shape)
        return pooled.reshape(shape), mask.reshape(shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        shape, mask = saved.shape(), _by_image(saved.output(1))
        slots = _slots(shape, np.where(mask < 0, math.prod(shape[2:]), mask))
        return self._as_images(scatter_add_rounded(on, *slots, _by_image(dy)), shape)


class MaxPool3dWithIndex(MaxPool2dWithIndex):
    name = "max_pool3d_with_index"


class FractionalMaxPool2d(MaxPool2dWithIndex, kw_only=True):
    """Adaptive windows a fractional step apart, as in Graham's "Fractional Max-Pooling"."""

    name = "fractional_max_pool2d"
    #: The size of a window. Along an axis with 0, each ends where the next one starts.
    window: Shape
    #: The phase of the steps, between 0 and 1, or the stream to draw it from.
    phase: float | Stream

    def _counts(self, size: Shape) -> Shape:
        for n, count, k in zip(size, self.kernel, self.window, strict=True):
            if n < count - 1 + max(k, 1):
                raise self.invalid(f"{count} windows do not fit along an axis of size {n}.")
        return self.kernel

    def _spans(self, size: Shape) -> list[Spans]:
        real, spans = np.float32, []
        drawn = self.phase.uniform((1,))[0] if isinstance(self.phase, Stream) else self.phase
        for n, count, k in zip(size, self.kernel, self.window, strict=True):
            step, phase = real(n - k) / real(max(count - bool(k), 1)), real(drawn)
            if not k:  # Keep the first and the last window from growing too large.
                least = n // count
                first, last = real(least + 2) / step, real(n + 1 - least) / step
                phase *= min(first - real(1), last - real(count - 1))
            edges = ((np.arange(count + 1, dtype=real) + phase) * step).astype(INT64)
            edges -= edges[0]
            spans.append(Spans(edges[:-1], edges[:-1] + k if k else edges[1:]))
        return spans


class FractionalMaxPool3d(FractionalMaxPool2d, kw_only=True):
    name = "fractional_max_pool3d"


class Unpool(Op):
    """Puts each element where its index says, in an image of zeros. The last to come stays."""

    name = "unpool"
    moves_data = True
    differentiable = 1
    size: Shape

    def infer(self, x: Shaped, indices: Shaped) -> Spec:
        has_rank(self, x, 2 + len(self.size))
        is_index(self, indices)
        if indices.shape != x.shape:
            raise self.invalid(f"the indices must have the input's shape, {list(x.shape)}.")
        return Spec((*x.shape[:2], *self.size), x.dtype)

    def forward(self, on: Arithmetic, x: Array, indices: Array) -> Array:
        area = math.prod(self.size)
        if ((indices < 0) | (indices >= area)).any():
            raise self.invalid(f"an index lies outside an image of {area} elements.")
        y = np.zeros((*x.shape[:2], *self.size), x.dtype)
        places = _by_image(indices) + area * np.arange(math.prod(x.shape[:2]))[:, None]
        y.put(places, x)
        return y

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        picked = np.take_along_axis(_by_image(dy), _by_image(saved.input(1)), 1)
        return picked.reshape(saved.shape())


class Unpool3d(Unpool):
    name = "unpool3d"


def _by_image(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:2]), math.prod(x.shape[2:]))


def _slots(shape: Shape, targets: Array) -> tuple[int, Array]:
    """How many slots images need, with one more each for padding; and those of the targets."""
    images, slots = math.prod(shape[:2]), math.prod(shape[2:]) + 1
    return images * slots, np.arange(images).reshape(
        -1, *[1] * (targets.ndim - 1)
    ) * slots + targets
