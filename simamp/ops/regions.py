"""Pooling the regions of images that boxes mark. A box is (left, top, right, bottom)."""

import math
from collections.abc import Iterator

import numpy as np

from simamp.arithmetic.formats import FLOAT32, INT64, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.boxes import are_boxes, image_of_each, rounded
from simamp.ops.convolution import Pair
from simamp.ops.pooling import Spans, window_table
from simamp.ops.shapes import has_rank, same_dtype, scatter_add
from simamp.ops.warping import NOWHERE, Points


class RegionPooling(Op):
    """Takes images, boxes, and how many of those each image has. Cuts each box into bins."""

    differentiable = 1
    bins: Pair
    #: From the boxes' units to pixels.
    scale: float

    def infer(self, x: Shaped, boxes: Shaped, counts: Shaped) -> Spec:
        has_rank(self, x, 4)
        are_boxes(self, boxes, 2)
        same_dtype(self, x, boxes)
        if min(self.bins) < 1 or self.scale <= 0:
            raise self.invalid("the output size and spatial_scale must be positive.")
        if counts.shape != x.shape[:1]:
            raise self.invalid(f"boxes_num needs one number for each of {x.shape[0]} images.")
        return Spec((boxes.shape[0], self._channels(x.shape[1]), *self.bins), x.dtype)

    def _channels(self, given: int) -> int:
        return given

    def _images(self, boxes: Array, counts: Array) -> Array:
        if not (np.abs(boxes) < 2**31).all():
            raise self.invalid("a box is not finite, or lies far outside any image.")
        return image_of_each(self, boxes, counts)


class RoiAlign(RegionPooling):
    """The mean of a lattice of points in each bin.

    The gradient is the card's. Paddle's CPU kernel wrongly widens an aligned box to one pixel.
    """

    name = "roi_align"
    #: Points along each side of a bin. If not positive, one for each pixel that it spans.
    density: int
    #: Pixels' centres lie at half units.
    aligned: bool

    @property
    def is_linear(self) -> bool:
        return True

    def forward(self, on: Arithmetic, x: Array, boxes: Array, counts: Array) -> Array:
        y = np.zeros((len(boxes), *self.bins, x.shape[1]), x.dtype)
        for chosen, points, count in self._lattices(on, x.shape, boxes, counts):
            y[chosen] = on.sum(points.read(x), (3, 4)) / count
        return np.moveaxis(y, -1, 1)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dy = np.moveaxis(dy, 1, -1)[:, :, :, None, None]
        dx = np.zeros(saved.shape(), dy.dtype)
        for chosen, points, count in self._lattices(on, dx.shape, saved.input(1), saved.input(2)):
            dx += points.spread(dy[chosen] / count)
        return dx

    def _lattices(
        self, on: Arithmetic, shape: Shape, boxes: Array, counts: Array
    ) -> Iterator[tuple[Array, Points, int]]:
        """Boxes with like lattices, their points (box, bin, bin, point, point), and how many."""
        images = self._images(boxes, counts)
        corners = boxes[:, [1, 0, 3, 2]] * on.constant(self.scale) - 0.5 * self.aligned
        starts, sides = corners[:, :2], corners[:, 2:] - corners[:, :2]
        steps = (sides if self.aligned else np.maximum(sides, 1)) / np.array(self.bins, boxes.dtype)
        densities = np.ceil(steps).astype(INT64)
        if self.density > 0:
            densities[...] = self.density
        for down, across in sorted({*map(tuple, densities[(densities > 0).all(1)].tolist())}):
            chosen = np.flatnonzero((densities == (down, across)).all(1))
            rows, columns = (
                _lattice(starts[chosen, axis], steps[chosen, axis], self.bins[axis], density, n)
                for axis, (density, n) in enumerate(zip((down, across), shape[2:], strict=True))
            )
            coordinates = rows[:, :, None, :, None], columns[:, None, :, None, :]
            owners = images[chosen].reshape(-1, 1, 1, 1, 1)
            yield chosen, Points(shape, owners, coordinates), down * across


def _lattice(starts: Array, steps: Array, bins: int, density: int, n: int) -> Array:
    """Coordinates along one axis: (box, bin, point). Those near the image move onto it."""
    within = (np.arange(density, dtype=starts.dtype) + 0.5) / density
    units = np.arange(bins, dtype=starts.dtype)[:, None] + within
    at = starts[:, None, None] + steps[:, None, None] * units
    return np.where((at < -1) | (at > n), NOWHERE, np.where(at > 0, np.minimum(at, n - 1), 0))


class BinPooling(RegionPooling):
    """Its bins are made of whole pixels. An empty one gives 0."""

    def _tables(
        self, on: Arithmetic, shape: Shape, boxes: Array, counts: Array
    ) -> Iterator[tuple[int, Array]]:
        """For each box, its image and the table of its bins."""
        for image, box in zip(self._images(boxes, counts), boxes, strict=True):
            spans = []
            for axis, (bins, n) in enumerate(zip(self.bins, shape[2:], strict=True)):
                edges = self._edges(on, box[1 - axis :: 2], bins)
                spans.append(Spans(*(edge.astype(INT64).clip(0, n) for edge in edges)))
            yield image, window_table(shape[2:], spans)

    def _edges(self, on: Arithmetic, ends: Array, bins: int) -> tuple[Array, Array]:
        """Where the bins start and stop between two opposite sides of a box."""
        raise NotImplementedError


class RoiPool(BinPooling):
    """The maximum of each bin."""

    name = "roi_pool"

    def forward(self, on: Arithmetic, x: Array, boxes: Array, counts: Array) -> Array:
        return _with_slot(x, 0).take(self._winners(on, x, boxes, counts))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        winners = self._winners(on, saved.x, saved.input(1), saved.input(2))
        return _gathered(saved.shape(), winners, dy)

    def _winners(self, on: Arithmetic, x: Array, boxes: Array, counts: Array) -> Array:
        pixels = _with_slot(np.where(np.isnan(x), -np.inf, x), -np.inf)
        _, channels, slots = pixels.shape
        winners = np.empty((len(boxes), channels, *self.bins), INT64)
        for index, (image, table) in enumerate(self._tables(on, x.shape, boxes, counts)):
            planes = (image * channels + np.arange(channels)).reshape(-1, 1, 1)
            best = pixels[image].take(table, 1).argmax(1)
            winners[index] = planes * slots + np.take_along_axis(table, best, 0)
        return winners

    def _edges(self, on: Arithmetic, ends: Array, bins: int) -> tuple[Array, Array]:
        first, last = rounded(ends * on.constant(self.scale)).tolist()
        step = np.float32(max(last - first + 1, 1)) / np.float32(bins)
        edges = np.arange(bins + 1, dtype=FLOAT32) * step
        return np.floor(edges[:-1]) + first, np.ceil(edges[1:]) + first


class PsroiPool(BinPooling):
    """The mean of each bin, which reads channels of its own."""

    name = "psroi_pool"
    channels: int

    def forward(self, on: Arithmetic, x: Array, boxes: Array, counts: Array) -> Array:
        pixels, y = _with_slot(x, 0), np.zeros((len(boxes), self.channels, *self.bins), x.dtype)
        for index, (slots, areas) in enumerate(self._slots(on, x.shape, boxes, counts)):
            y[index] = on.sum(pixels.take(slots), (1,)) / areas
        return y

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dx = np.zeros(saved.shape(), dy.dtype)
        for index, (slots, areas) in enumerate(
            self._slots(on, dx.shape, saved.input(1), saved.input(2))
        ):
            dx += _gathered(dx.shape, slots, (dy[index] / areas)[:, None])
        return dx

    def _channels(self, given: int) -> int:
        if given != self.channels * math.prod(self.bins):
            raise self.invalid(f"{given} channels cannot be shared among {list(self.bins)} bins.")
        if self.channels < 2:
            raise self.invalid("each bin needs more than one channel.")
        return self.channels

    def _slots(
        self, on: Arithmetic, shape: Shape, boxes: Array, counts: Array
    ) -> Iterator[tuple[Array, Array]]:
        """For each box, what it reads (channel, element of the bin, row, column), and the areas."""
        area = math.prod(shape[2:])
        planes = np.arange(shape[1]).reshape(self.channels, 1, *self.bins)
        for image, table in self._tables(on, shape, boxes, counts):
            areas = np.maximum((table < area).sum(0), 1).astype(boxes.dtype)
            yield (image * shape[1] + planes) * (area + 1) + table, areas

    def _edges(self, on: Arithmetic, ends: Array, bins: int) -> tuple[Array, Array]:
        first, last = (rounded(ends) + np.arange(2, dtype=ends.dtype)) * on.constant(self.scale)
        step = max(last - first, ends.dtype.type(0.1)) / ends.dtype.type(bins)
        edges = np.arange(bins + 1, dtype=ends.dtype) * step + first
        return np.floor(edges[:-1]), np.ceil(edges[1:])


def _with_slot(x: Array, value: float) -> Array:
    """(image, channel, pixel), with a last pixel that stands for all outside."""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return np.concatenate([flat, np.full((*x.shape[:2], 1), value, x.dtype)], 2)


def _gathered(shape: Shape, slots: Array, shares: Array) -> Array:
    """The images that come of adding shares at flat positions of `_with_slot`."""
    padded = (*shape[:2], math.prod(shape[2:]) + 1)
    total = scatter_add(math.prod(padded), slots, np.broadcast_to(shares, slots.shape))
    return total.reshape(padded)[..., :-1].reshape(shape)
