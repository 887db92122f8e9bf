"""Reading images between their pixels: sampling grids and deformable convolution."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import INT64, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.convolution import Convolution
from simamp.ops.shapes import has_rank, same_dtype, scatter_add

#: A coordinate whose neighbours all lie outside the image.
NOWHERE = -100


class _Corner(NamedTuple):
    #: Its row among all pixels of all images, or the one after those if it lies outside.
    rows: Array
    #: For each axis, whether it is the upper neighbour, and how near it is.
    upper: tuple[bool, ...]
    nearness: list[Array]

    @property
    def weight(self) -> Array:
        return reduce(np.multiply, self.nearness[::-1])[..., None]


class Points(NamedTuple):
    """Points in a batch of images, each of which blends the pixels around it, in C order.

    Outside an image lie zeros. What is read at the points has its channels last.
    """

    #: That of the batch: (image, channel, row, column).
    shape: Shape
    #: For each point, its image and its coordinates. They broadcast together.
    images: Array
    coordinates: Sequence[Array]
    #: Take the nearest pixel alone, and of two the even one.
    nearest: bool = False

    def read(self, x: Array) -> Array:
        pixels = self._pixels(x)
        return reduce(np.add, (pixels[corner.rows] * corner.weight for corner in self._corners()))

    def spread(self, dy: Array) -> Array:
        """The gradient of the images."""
        batch, channels, *size = self.shape
        count = (batch * math.prod(size) + 1) * channels
        parts = (
            scatter_add(count, rows[..., None] * channels + np.arange(channels), dy * weight)
            for rows, weight in ((corner.rows, corner.weight) for corner in self._corners())
        )
        total = reduce(np.add, parts)[: count - channels]
        return np.moveaxis(total.reshape(batch, *size, channels), -1, 1)

    def slopes(self, on: Arithmetic, x: Array, dy: Array) -> list[Array]:
        """The gradient of each coordinate."""
        pixels = self._pixels(x)
        slopes = [np.zeros(dy.shape[:-1], dy.dtype) for _ in self.coordinates]
        for rows, upper, nearness in () if self.nearest else self._corners():
            pull = on.sum(pixels[rows] * dy, (dy.ndim - 1,))
            for axis, slope in enumerate(slopes):
                share = reduce(np.multiply, nearness[:axis] + nearness[axis + 1 :], pull)
                slope += share if upper[axis] else -share
        return slopes

    def _pixels(self, x: Array) -> Array:
        rows = np.moveaxis(x, 1, -1).reshape(len(x) * math.prod(x.shape[2:]), x.shape[1])
        return np.concatenate([rows, np.zeros((1, x.shape[1]), x.dtype)])

    def _corners(self) -> Iterator[_Corner]:
        batch, _, *size = self.shape
        neighbours = [self._neighbours(at) for at in self.coordinates]
        for corner in itertools.product(*neighbours):
            rows, inside = self.images, np.ones((), bool)
            for n, (_, index, _) in zip(size, corner, strict=True):
                rows, inside = rows * n + index, inside & (index >= 0) & (index < n)
            upper, _, nearness = zip(*corner, strict=True)
            yield _Corner(np.where(inside, rows, batch * math.prod(size)), upper, list(nearness))

    def _neighbours(self, at: Array) -> list[tuple[bool, Array, Array]]:
        at = np.where(np.abs(at) < 2**31, at, NOWHERE)
        if self.nearest:
            return [(False, np.rint(at).astype(INT64), np.ones_like(at))]
        below = np.floor(at)
        index = below.astype(INT64)
        return [(False, index, below + 1 - at), (True, index + 1, at - below)]


class GridSample(Op):
    """The grid holds (x, y) or (x, y, z), each from -1 to 1 across the image."""

    name = "grid_sampler"
    phi_name = "grid_sample"
    mode: str
    padding_mode: str
    align_corners: bool

    def infer(self, x: Shaped, grid: Shaped) -> Spec:
        if self.mode not in ("bilinear", "nearest"):
            raise self.invalid(f"the mode must be 'bilinear' or 'nearest', not {self.mode!r}.")
        if self.padding_mode not in ("zeros", "border", "reflection"):
            raise self.invalid("padding_mode must be 'zeros', 'border' or 'reflection'.")
        has_rank(self, x, 4, 5)
        has_rank(self, grid, len(x.shape))
        same_dtype(self, x, grid)
        if grid.shape[0] != x.shape[0] or grid.shape[-1] != len(x.shape) - 2:
            raise self.invalid(
                f"a grid of shape {list(grid.shape)} does not fit images of {list(x.shape)}."
            )
        return Spec((*x.shape[:2], *grid.shape[1:-1]), x.dtype)

    def forward(self, on: Arithmetic, x: Array, grid: Array) -> Array:
        return np.moveaxis(self._points(x.shape, grid)[0].read(x), -1, 1)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        points, rates = self._points(saved.shape(), saved.input(1))
        dy, by_grid = np.moveaxis(dy, 1, -1), None
        if saved.wanted[1]:
            by_grid = (np.stack(points.slopes(on, saved.x, dy), -1) * rates)[..., ::-1]
        return points.spread(dy) if saved.wanted[0] else None, by_grid

    def _points(self, shape: Shape, grid: Array) -> tuple[Points, Array]:
        """Also how fast their coordinates follow the grid's."""
        axes = [self._in_pixels(grid[..., -1 - axis], n) for axis, n in enumerate(shape[2:])]
        coordinates, rates = zip(*axes, strict=True)
        images = np.arange(len(grid)).reshape(-1, *[1] * len(axes))
        return Points(shape, images, coordinates, self.mode == "nearest"), np.stack(rates, -1)

    def _in_pixels(self, unit: Array, n: int) -> tuple[Array, Array]:
        if self.align_corners:
            at, edge, span = (unit + 1) / 2 * (n - 1), 0.0, n - 1
        else:
            at, edge, span = ((unit + 1) * n - 1) / 2, -0.5, n
        rate = np.full_like(at, span / 2)
        if self.padding_mode == "reflection" and span:
            distance = np.abs(at - edge)
            rest, mirrored = np.fmod(distance, span), np.floor(distance / span) % 2 == 1
            rate = np.where(mirrored != (at < edge), -rate, rate)
            at = np.where(mirrored, span - rest, rest) + edge
        if self.padding_mode != "zeros":
            rate = np.where((at > 0) & (at < n - 1), rate, 0)
            at = np.where(at > 0, np.where(at < n - 1, at, n - 1), 0)
        return at, rate


class AffineGrid(Op):
    """Each image's matrix times the coordinates of every pixel, (x, y, 1) or (x, y, z, 1)."""

    name = "affine_grid"
    size: Shape
    align_corners: bool

    def infer(self, theta: Shaped) -> Spec:
        axes = len(self.size)
        if axes not in (2, 3) or theta.shape[1:] != (axes, axes + 1):
            raise self.invalid(
                f"a theta of shape {list(theta.shape)} does not fit images of {list(self.size)}."
            )
        return Spec((theta.shape[0], *self.size, axes), theta.dtype)

    def forward(self, on: Arithmetic, theta: Array) -> Array:
        columns = np.moveaxis(np.expand_dims(theta, tuple(range(1, len(self.size) + 1))), -1, 0)
        return reduce(np.add, map(np.multiply, columns, self._coordinates(theta.dtype)))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        pixels = tuple(range(1, dy.ndim - 1))
        return np.stack([on.sum(dy * at, pixels) for at in self._coordinates(dy.dtype)], -1)

    def _coordinates(self, dtype: DType) -> list[Array]:
        lines = []
        for axis, n in enumerate(reversed(self.size)):
            reach = dtype.type(1) if self.align_corners else dtype.type(n - 1) / dtype.type(n)
            step = dtype.type(2) / dtype.type(max(n - 1, 1)) * reach
            lines.append((np.arange(n, dtype=dtype) * step - reach).reshape(-1, *[1] * (axis + 1)))
        return [*lines, np.ones(1, dtype)]


class DeformableConv(Convolution):
    """Each kernel element reads at an offset of its own, and is weighed by an optional mask."""

    name = "deformable_conv_v1"
    phi_name = old_ir_name = "deformable_conv"
    #: How many runs of channels have offsets of their own.
    offset_groups: int

    def infer(self, x: Shaped, offset: Shaped, weight: Shaped, mask: Shaped | None) -> Spec:
        result = self._gathered(x, weight)
        same_dtype(self, x, offset, mask)
        if self.offset_groups < 1 or any(s.shape[1] % self.offset_groups for s in (x, result)):
            raise self.invalid("deformable_groups must divide the channels of input and output.")
        taps = self.offset_groups * math.prod(weight.shape[2:])
        for what, given, depth in ("offset", offset, 2 * taps), ("mask", mask, taps):
            if given is not None and given.shape != (
                needed := (x.shape[0], depth, *result.shape[2:])
            ):
                raise self.invalid(f"the {what} has shape {list(given.shape)}, not {list(needed)}.")
        return result

    def multiplications(
        self, result: Shaped, x: Shaped, offset: Shaped, weight: Shaped, mask: Shaped | None
    ) -> int:
        return math.prod(result.shape) * math.prod(weight.shape[1:])

    def forward(
        self, on: Arithmetic, x: Array, offset: Array, weight: Array, mask: Array | None
    ) -> Array:
        read = self._points(x.shape, offset, weight.shape[2:]).read(self._runs(x))
        product = on.product("matmul", self._filters(weight), self._columns(read, mask))
        return product.reshape(len(weight), len(x), *offset.shape[2:]).swapaxes(0, 1)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        x, weight, dy = self._runs(saved.x), saved.input(2), self._by_group(dy)
        mask = None if saved.inputs[3] is None else saved.input(3)
        points = self._points(saved.shape(), saved.input(1), weight.shape[2:])
        read = points.read(x)
        by_weight = on.product("matmul", dy, self._columns(read, mask).swapaxes(1, 2))
        pieces = on.product("matmul", self._filters(weight).swapaxes(1, 2), dy)
        batch, runs, taps, windows, channels = read.shape
        by_read = pieces.reshape(runs, channels, taps, batch, windows).transpose(3, 0, 2, 4, 1)
        by_mask = None
        if mask is not None:
            by_mask = on.sum(by_read * read, (4,)).reshape(mask.shape)
            by_read = by_read * mask.reshape(*read.shape[:-1], 1)
        return (
            points.spread(by_read).reshape(saved.shape()),
            np.stack(points.slopes(on, x, by_read), 3).reshape(saved.shape(1)),
            by_weight.reshape(weight.shape),
            by_mask,
        )

    def _runs(self, x: Array) -> Array:
        """Each run of channels as an image of its own."""
        return x.reshape(len(x) * self.offset_groups, -1, *x.shape[2:])

    def _points(self, shape: Shape, offset: Array, kernel: Shape) -> Points:
        """(batch, run, kernel element, window)."""
        batch, channels, *size = shape
        runs, taps = self.offset_groups, np.indices(kernel).reshape(2, -1, 1)
        windows = np.indices(offset.shape[2:]).reshape(2, 1, -1)
        offset = offset.reshape(batch, runs, math.prod(kernel), 2, -1)
        coordinates = []
        for axis, (before, _) in enumerate(self._padding(shape[2:], kernel)):
            plain = windows[axis] * self.stride[axis] - before + taps[axis] * self.dilation[axis]
            at = plain.astype(offset.dtype) + offset[:, :, :, axis]
            coordinates.append(np.where(at > -1, at, NOWHERE))
        images = np.arange(batch * runs).reshape(batch, runs, 1, 1)
        return Points((batch * runs, channels // runs, *size), images, coordinates)

    def _columns(self, read: Array, mask: Array | None) -> Array:
        """Laid out like a plain convolution's patches."""
        if mask is not None:
            read = read * mask.reshape(*read.shape[:-1], 1)
        return read.transpose(1, 4, 2, 0, 3).reshape(self.groups, -1, len(read) * read.shape[3])
