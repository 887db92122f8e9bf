"""Cutting images into patches, and shuffling their pixels, channels and frames."""

import math

import numpy as np
from msgspec.structs import replace

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved, Shape, Shaped, Spec
from simamp.ops.convolution import Image, Sliding
from simamp.ops.shapes import has_rank


class Patches(Sliding):
    """Between images and columns: (batch, channel x kernel element, window)."""

    kernel: Shape

    def _columns(self, images: Array) -> Array:
        pieces = np.moveaxis(self._unfolded(images, self.kernel), 2, 0)
        return pieces.reshape(
            len(images), math.prod(pieces.shape[1:3]), math.prod(pieces.shape[3:])
        )

    def _images(self, columns: Array, size: Shape) -> Array:
        taps, windows = math.prod(self.kernel), self._windows(size, self.kernel)
        pieces = columns.reshape(len(columns), columns.shape[1] // taps, taps, *windows)
        return self._folded(np.moveaxis(pieces, 0, 2), size, self.kernel)


class Unfold(Patches):
    name = "unfold"

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, 4)
        windows = math.prod(self._fitting_windows(x.shape[2:], self.kernel))
        return Spec((x.shape[0], x.shape[1] * math.prod(self.kernel), windows), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self._columns(x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self._images(dy, saved.shape()[2:])


class Fold(Patches):
    name = "fold"
    size: Shape

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, 3)
        batch, depth, count = x.shape
        windows = math.prod(self._fitting_windows(self.size, self.kernel))
        taps = math.prod(self.kernel)
        if count != windows or depth % taps:
            raise self.invalid(
                f"an input of shape {list(x.shape)} is not {windows} windows of {taps} elements."
            )
        # Paddle counts the windows again, as if the padding before the image were on both sides.
        even = tuple((before, before) for before, _ in self._padding(self.size, self.kernel))
        if math.prod(replace(self, padding=even)._windows(self.size, self.kernel)) != windows:
            raise self.invalid("uneven paddings must not change the number of windows.")
        return Spec((batch, depth // taps, *self.size), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self._images(x, self.size)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self._columns(dy)


class Shuffle(Image):
    """Moves the elements of images. Its gradient moves them back."""

    moves_data = True
    factor: int

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, 4)
        if self.factor < 1:
            raise self.invalid(f"expected a positive number, not {self.factor}.")
        return Spec(self.shape_as_given(self._shape(*self.planar_shape(x.shape))), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self.as_given(self._there(self.planar(x)))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self.as_given(self._back(self.planar(dy)))

    def _shape(self, batch: int, channels: int, height: int, width: int) -> Shape:
        raise NotImplementedError

    def _there(self, x: Array) -> Array:
        raise NotImplementedError

    def _back(self, y: Array) -> Array:
        raise NotImplementedError

    def _divided(self, what: str, size: int, by: int) -> int:
        if size % by:
            raise self.invalid(f"the {what}, {size}, must be a multiple of {by}.")
        return size // by


class PixelShuffle(Shuffle):
    name = "pixel_shuffle"

    def _shape(self, batch: int, channels: int, height: int, width: int) -> Shape:
        k = self.factor
        return batch, self._divided("number of channels", channels, k * k), height * k, width * k

    def _there(self, x: Array) -> Array:
        return _to_pixels(x, self.factor)

    def _back(self, y: Array) -> Array:
        return _to_channels(y, self.factor)


class PixelUnshuffle(Shuffle):
    name = "pixel_unshuffle"

    def _shape(self, batch: int, channels: int, height: int, width: int) -> Shape:
        k = self.factor
        size = self._divided("height", height, k), self._divided("width", width, k)
        return batch, channels * k * k, *size

    def _there(self, x: Array) -> Array:
        return _to_channels(x, self.factor)

    def _back(self, y: Array) -> Array:
        return _to_pixels(y, self.factor)


class ChannelShuffle(Shuffle):
    """Deals out `factor` groups of channels, one from each in turn."""

    name = "channel_shuffle"

    def _shape(self, batch: int, channels: int, height: int, width: int) -> Shape:
        self._divided("number of channels", channels, self.factor)
        return batch, channels, height, width

    def _there(self, x: Array) -> Array:
        return x[:, np.arange(x.shape[1]).reshape(self.factor, -1).T.ravel()]

    def _back(self, y: Array) -> Array:
        return y[:, np.arange(y.shape[1]).reshape(-1, self.factor).T.ravel()]


class TemporalShift(Shuffle):
    """In clips of `factor` frames, delays one share of the channels and advances another."""

    name = "temporal_shift"
    share: float

    def _shape(self, batch: int, channels: int, height: int, width: int) -> Shape:
        self._divided("batch size", batch, self.factor)
        if not 0 < self.share < 0.5:
            raise self.invalid(f"shift_ratio must lie between 0 and 0.5, not {self.share}.")
        return batch, channels, height, width

    def _there(self, x: Array) -> Array:
        return self._shifted(x, *self._shares(x))

    def _back(self, y: Array) -> Array:
        return self._shifted(y, *self._shares(y)[::-1])

    def _shares(self, x: Array) -> tuple[slice, slice]:
        first, second = (int(np.float32(k * x.shape[1]) * np.float32(self.share)) for k in (1, 2))
        return slice(first), slice(first, second)

    def _shifted(self, x: Array, delayed: slice, advanced: slice) -> Array:
        clips = x.reshape(len(x) // self.factor, self.factor, *x.shape[1:])
        y = clips.copy()
        y[:, 1:, delayed], y[:, 0, delayed] = clips[:, :-1, delayed], 0
        y[:, :-1, advanced], y[:, -1, advanced] = clips[:, 1:, advanced], 0
        return y.reshape(x.shape)


def _to_pixels(x: Array, k: int) -> Array:
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels // k**2, k, k, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, channels // k**2, height * k, width * k)


def _to_channels(x: Array, k: int) -> Array:
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels, height // k, k, width // k, k).transpose(0, 1, 3, 5, 2, 4)
    return blocks.reshape(batch, channels * k**2, height // k, width // k)
