"""Resizing images, one axis at a time from the last."""

import math
from functools import reduce

import numpy as np

from simamp.arithmetic.formats import INT64, Array, DType
from simamp.device import Arithmetic
from simamp.engine.dimension import dynamic, is_dynamic
from simamp.engine.op import Saved, Shape, Shaped, Spec
from simamp.engine.registry import Names
from simamp.ops.convolution import Image
from simamp.ops.shapes import has_rank, scatter_add

_MODES = ("nearest", "linear", "bilinear", "trilinear", "bicubic")
_CUBIC, _SOFT_CUBIC = -0.75, -0.5


class Interpolate(Image):
    #: One of `_MODES`.
    mode: str
    #: The size of the result, or else the factor for each axis.
    size: Shape | None
    scales: tuple[float, ...] | None
    align_corners: bool
    #: Sample at the centres of pixels, not at their corners.
    centred: bool

    @classmethod
    def declared_names(cls) -> list[Names]:
        return [Names.of(f"{mode}_interp_v2") for mode in _MODES]

    @property
    def label(self) -> str:
        return f"{self.mode}_interp_v2"

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, 2 + len(self.size or self.scales or ()))
        if self.size and min(self.size) < 1:
            raise self.invalid(f"the size must be positive, not {list(self.size)}.")
        shape = self.planar_shape(x.shape)
        return Spec(self.shape_as_given((*shape[:2], *self._size(shape[2:]))), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if self._only_copies(x.shape):
            return x
        x = self.planar(x)
        size = x.shape[2:]
        for axis in reversed(range(len(size))):
            sources, weights = self._taps(size, axis, x.dtype)
            lines = np.moveaxis(x, axis + 2, -1)
            terms = [
                lines[..., source] * weight for source, weight in zip(sources, weights, strict=True)
            ]
            x = np.moveaxis(reduce(np.add, terms), -1, axis + 2)
        return self.as_given(x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        if self._only_copies(saved.shape()):
            return dy
        dy, size = self.planar(dy), self.planar_shape(saved.shape())[2:]
        for axis, n in enumerate(size):
            sources, weights = self._taps(size, axis, dy.dtype)
            lines = np.moveaxis(dy, axis + 2, -1)
            count = math.prod(lines.shape[:-1])
            positions = np.arange(count)[:, None, None] * n + sources
            total = scatter_add(
                count * n, positions, lines.reshape(count, 1, lines.shape[-1]) * weights
            )
            dy = np.moveaxis(total.reshape(*lines.shape[:-1], n), -1, axis + 2)
        return self.as_given(dy)

    def _only_copies(self, shape: Shape) -> bool:
        """Paddle's kernels do so if no size changes, whatever the factor."""
        size = self.planar_shape(shape)[2:]
        return size == self._size(size)

    def _size(self, size: Shape) -> Shape:
        scales = self.scales or ()
        return self.size or tuple(
            dynamic() if is_dynamic(n) else int(np.float32(n) * np.float32(s))
            for n, s in zip(size, scales, strict=True)
        )

    def _ratio(self, size: Shape, axis: int, dtype: DType) -> Array:
        """How far apart the elements of the result lie in the input."""
        n, count, real = size[axis], self._size(size)[axis], dtype.type
        if self.align_corners:
            return real(n - 1) / real(max(count - 1, 1))
        return real(1) / real(self.scales[axis]) if self.scales else real(n) / real(count)

    def _taps(self, size: Shape, axis: int, dtype: DType) -> tuple[Array, Array]:
        """For each tap and each element of the result, a position in the input and its weight."""
        n, count, real = size[axis], self._size(size)[axis], dtype.type
        # Paddle's 2-D kernels read a lone row or column from the image's edge, not its middle.
        lone = count == 1 and self.mode in ("bilinear", "bicubic")
        ratio = real(0) if lone else self._ratio(size, axis, dtype)
        index = np.arange(count, dtype=dtype)
        centred = self.centred and not self.align_corners and self.mode != "nearest"
        at = ratio * (index + 0.5) - 0.5 if centred else ratio * index
        if self.mode == "nearest":
            at, weights = np.floor(at + 0.5 * self.align_corners), [np.ones_like(at)]
        elif self.mode == "bicubic":
            t = at - np.floor(at)
            at, weights = np.floor(at) - 1, [_far(t + 1), _near(t), _near(1 - t), _far(2 - t)]
        else:
            at = np.where(at < 0, 0, at)
            at, weights = np.floor(at), [1 - (at - np.floor(at)), at - np.floor(at)]
        sources = at.astype(INT64) + np.arange(len(weights))[:, None]
        return sources.clip(0, n - 1), np.stack(weights)


class Antialias(Interpolate):
    """Widens the filter by as much as the image shrinks, as Pillow does."""

    name = "interp_antialias"

    @classmethod
    def declared_names(cls) -> list[Names]:
        return [Names.of(cls.name)]

    @property
    def label(self) -> str:
        return self.name

    def _taps(self, size: Shape, axis: int, dtype: DType) -> tuple[Array, Array]:
        n, count, real = size[axis], self._size(size)[axis], dtype.type
        ratio = real(0) if self.align_corners and count == 1 else self._ratio(size, axis, dtype)
        stretch = max(ratio, real(1))
        reach = stretch * real(2 if self.mode == "bicubic" else 1)
        centres = ratio * (np.arange(count, dtype=dtype) + 0.5)
        starts = (centres - reach + 0.5).astype(INT64).clip(0, None)
        stops = (centres + reach + 0.5).astype(INT64).clip(None, n)
        sources = starts + np.arange((stops - starts).max())[:, None]
        t = np.abs((sources.astype(dtype) - centres + 0.5) * (real(1) / stretch))
        if self.mode == "bicubic":
            weights = np.where(t < 1, _near(t, _SOFT_CUBIC), _far(t, _SOFT_CUBIC) * (t < 2))
        else:
            weights = (1 - t) * (t < 1)
        weights = weights * (sources < stops)
        return np.minimum(sources, stops - 1), weights / reduce(np.add, weights)


def _near(t: Array, a: float = _CUBIC) -> Array:
    return ((a + 2) * t - (a + 3)) * t * t + 1


def _far(t: Array, a: float = _CUBIC) -> Array:
    return ((a * t - 5 * a) * t + 8 * a) * t - 4 * a
