"""Convolution as a matrix product, in a stated order.

In the plain order, forward runs along (channel, kernel row, kernel column), and the weight gradient
along (batch, row, column). The input gradient is a product along output channels, whose float32
pieces are added in (kernel row, kernel column) order and rounded once. `Passes` has cuDNN's orders.
"""

import itertools
import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from simamp.arithmetic.convolution import Sweep
from simamp.arithmetic.formats import FLOAT32, HALVES, Array
from simamp.device import Arithmetic
from simamp.device.convolutions import follows_cudnn
from simamp.engine.duals import bilinear
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.ordered_convolution import Passes
from simamp.ops.shapes import has_rank, same_dtype

Pair = tuple[int, int]
#: Before and after, for each axis of an image.
Widths = tuple[Pair, ...]
#: Those, or "SAME".
Padding = Widths | str


def same_padding(size: Shape, kernel: Shape, stride: Shape) -> Widths:
    """The padding that leaves ceil(size / stride) windows, with the odd element at the end."""
    totals = (
        max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(size, kernel, stride, strict=True)
    )
    return tuple((total // 2, total - total // 2) for total in totals)


class Image(Op, kw_only=True):
    """An op on a batch of images. It computes on (batch, channel, row, column)."""

    channels_last: bool = False

    def planar(self, x: Array) -> Array:
        return np.moveaxis(x, -1, 1) if self.channels_last else x

    def as_given(self, x: Array) -> Array:
        return np.moveaxis(x, 1, -1) if self.channels_last else x

    def planar_shape(self, shape: Shape) -> Shape:
        return (shape[0], shape[-1], *shape[1:-1]) if self.channels_last else shape

    def shape_as_given(self, shape: Shape) -> Shape:
        return (shape[0], *shape[2:], shape[1]) if self.channels_last else shape


class Sliding(Image):
    """Slides a kernel over images, along as many axes as it has strides."""

    stride: Shape
    padding: Padding
    dilation: Shape

    def sweeps(self, size: Shape, kernel: Shape) -> tuple[Sweep, ...]:
        starts = (-before for before, _ in self._padding(size, kernel))
        windows = self._windows(size, kernel)
        return tuple(map(Sweep, starts, windows, self.stride, kernel, self._dilation))

    def _unfolded(self, x: Array, kernel: Shape) -> Array:
        """What the kernel meets: (channel, kernel element, batch, row, column)."""
        size = x.shape[2:]
        padded, interior = self._canvas((x.shape[1], len(x)), size, kernel, x)
        interior[...] = x.swapaxes(0, 1)
        return np.stack([padded[:, :, *window] for window in self._taps(size, kernel)], 1)

    def _folded(self, pieces: Array, size: Shape, kernel: Shape) -> Array:
        """The images that come of adding each piece where `_unfolded` would have read it."""
        padded, interior = self._canvas((len(pieces), pieces.shape[2]), size, kernel, pieces)
        for tap, window in enumerate(self._taps(size, kernel)):
            padded[:, :, *window] += pieces[:, tap]
        return interior.swapaxes(0, 1)

    def _fitting_windows(self, size: Shape, kernel: Shape) -> Shape:
        if min(*self.stride, *self.dilation, *kernel) < 1:
            raise self.invalid("the kernel's size, the strides and the dilations must be positive.")
        windows = self._windows(size, kernel)
        if min(windows) < 1:
            raise self.invalid(f"the kernel is larger than the padded input of size {list(size)}.")
        return windows

    def _canvas(self, lead: Shape, size: Shape, kernel: Shape, like: Array) -> tuple[Array, Array]:
        """Zeros of the padded size, and the view of them that is not padding."""
        axes = list(zip(size, self._padding(size, kernel), strict=True))
        padded = np.zeros_like(like, order="C", shape=(*lead, *(n + sum(pad) for n, pad in axes)))
        return padded, padded[:, :, *(slice(before, before + n) for n, (before, _) in axes)]

    def _taps(self, size: Shape, kernel: Shape) -> Iterator[tuple[slice, ...]]:
        """For each kernel element, the rows and columns of the padded input that it meets."""
        axes = zip(kernel, self._dilation, self.stride, self._windows(size, kernel), strict=True)
        return itertools.product(
            *([slice(i * d, i * d + (n - 1) * s + 1, s) for i in range(k)] for k, d, s, n in axes)
        )

    def _windows(self, size: Shape, kernel: Shape) -> Shape:
        axes = zip(
            size, kernel, self._dilation, self.stride, self._padding(size, kernel), strict=True
        )
        return tuple((n + sum(pad) - d * (k - 1) - 1) // s + 1 for n, k, d, s, pad in axes)

    def _padding(self, size: Shape, kernel: Shape) -> Widths:
        if isinstance(self.padding, str):
            return same_padding(size, kernel, self.stride)
        return self.padding

    @property
    def _dilation(self) -> Shape:
        """Paddle drops the dilation under SAME padding."""
        return (1,) * len(self.stride) if isinstance(self.padding, str) else self.dilation


class Convolution(Sliding):
    """Has filters in groups. Its three passes are those of a plain convolution."""

    exact_on_integers = True
    #: Takes a float32 input with a half-precision weight, as the docs of `amp_guard` expect.
    widens_weight: ClassVar[bool] = False
    groups: int

    def _gathered(self, x: Shaped, weight: Shaped) -> Spec:
        self._check(x, weight)
        batch, channels, *size = self.planar_shape(x.shape)
        if channels != weight.shape[1] * self.groups or weight.shape[0] % self.groups:
            raise self.invalid(
                f"a weight of shape {list(weight.shape)} in {self.groups} groups does not fit an "
                f"input of {channels} channels."
            )
        windows = self._fitting_windows(tuple(size), weight.shape[2:])
        return Spec(self.shape_as_given((batch, weight.shape[0], *windows)), x.dtype)

    def _check(self, x: Shaped, weight: Shaped) -> None:
        if not (self.widens_weight and x.dtype == FLOAT32 and weight.dtype in HALVES):
            same_dtype(self, x, weight)
        has_rank(self, x, 2 + len(self.stride))
        has_rank(self, weight, 2 + len(self.stride))

    def _cudnn(self, on: Arithmetic, images: Shape, weight: Shape) -> Passes | None:
        if not follows_cudnn(on) or 0 in (*images, *weight):
            return None
        return Passes(on, self.groups, images, weight, self.sweeps(images[2:], weight[2:]))

    def _gather(self, on: Arithmetic, x: Array, weight: Array) -> Array:
        if cudnn := self._cudnn(on, x.shape, weight.shape):
            return bilinear(cudnn.forward, x, weight)
        product = on.product("conv", self._filters(weight), self._patches(x, weight.shape[2:]))
        windows = self._windows(x.shape[2:], weight.shape[2:])
        return product.reshape(len(weight), len(x), *windows).swapaxes(0, 1)

    def _scatter(self, on: Arithmetic, dy: Array, weight: Array, size: Shape) -> Array:
        kernel, channels = weight.shape[2:], weight.shape[1] * self.groups
        if cudnn := self._cudnn(on, (len(dy), channels, *size), weight.shape):
            return bilinear(cudnn.input_gradient, dy, weight)
        pieces = on.product("conv", self._filters(weight).swapaxes(1, 2), self._by_group(dy))
        pieces = pieces.reshape(channels, math.prod(kernel), len(dy), *dy.shape[2:])
        return self._folded(pieces, size, kernel)

    def _by_weight(self, on: Arithmetic, x: Array, dy: Array, shape: Shape) -> Array:
        if cudnn := self._cudnn(on, x.shape, shape):
            return bilinear(cudnn.weight_gradient, x, dy)
        patches = self._patches(x, shape[2:]).swapaxes(1, 2)
        return on.product("conv", self._by_group(dy), patches).reshape(shape)

    def _filters(self, weight: Array) -> Array:
        return weight.reshape(self.groups, len(weight) // self.groups, -1)

    def _by_group(self, y: Array) -> Array:
        """(group, channel, batch x row x column)."""
        return y.swapaxes(0, 1).reshape(self.groups, y.shape[1] // self.groups, -1)

    def _patches(self, x: Array, kernel: Shape) -> Array:
        """(group, channel x kernel row x kernel column, batch x row x column)."""
        depth = x.shape[1] // self.groups * math.prod(kernel)
        return self._unfolded(x, kernel).reshape(self.groups, depth, -1)


class Conv2d(Convolution):
    name = "conv2d"
    widens_weight = True

    def infer(self, x: Shaped, weight: Shaped) -> Spec:
        return self._gathered(x, weight)

    def multiplications(self, result: Shaped, x: Shaped, weight: Shaped, *bias: object) -> int:
        return math.prod(result.shape) * math.prod(weight.shape[1:])

    def forward(self, on: Arithmetic, x: Array, weight: Array) -> Array:
        return self.as_given(self._gather(on, self.planar(x), weight))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        dy, size = self.planar(dy), self.planar_shape(saved.shape())[2:]
        return (
            self.as_given(self._scatter(on, dy, saved.input(1), size)) if saved.wanted[0] else None,
            self._by_weight(on, self.planar(saved.x), dy, saved.shape(1))
            if saved.wanted[1]
            else None,
        )


class DepthwiseConv2d(Conv2d):
    name = "depthwise_conv2d"


class Conv3d(Conv2d):
    name = "conv3d"
    widens_weight = False


class DepthwiseConv2dBias(Conv2d):
    """Adds the bias before it rounds."""

    name = "depthwise_conv2d_bias"
    widens_weight = False

    @property
    def kernel_name(self) -> str:
        """Kernel tables list it with the plain one."""
        return DepthwiseConv2d.name

    def infer(self, x: Shaped, weight: Shaped, bias: Shaped | None = None) -> Spec:
        same_dtype(self, x, bias)
        if bias is not None and bias.shape != weight.shape[:1]:
            raise self.invalid(f"the bias needs one element for each of {weight.shape[0]} filters.")
        return super().infer(x, weight)

    def forward(self, on: Arithmetic, x: Array, weight: Array, bias: Array | None = None) -> Array:
        y = self._gather(on, self.planar(x), weight)
        return self.as_given(y if bias is None else y + bias.reshape(-1, *[1] * len(self.stride)))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        by_bias = on.sum(self.planar(dy), (0, *range(2, dy.ndim))) if saved.wanted[2] else None
        return *super().backward(on, dy, saved), by_bias


class DepthwiseConv3dBias(DepthwiseConv2dBias):
    name = "depthwise_conv3d_bias"


class Conv2dTranspose(Convolution):
    """The input gradient of a convolution, as an op."""

    name = "conv2d_transpose"
    padding: Widths
    output_padding: Shape

    def multiplications(self, result: Shaped, x: Shaped, weight: Shaped, *bias: object) -> int:
        return math.prod(x.shape) * math.prod(weight.shape[1:])

    def infer(self, x: Shaped, weight: Shaped) -> Spec:
        self._check(x, weight)
        batch, channels, *size = self.planar_shape(x.shape)
        if channels != weight.shape[0] or channels % self.groups:
            raise self.invalid(
                f"a weight of shape {list(weight.shape)} does not fit {channels} input channels."
            )
        shape = (batch, weight.shape[1] * self.groups, *self._size(tuple(size), weight.shape[2:]))
        if min(shape[2:]) < 0:
            raise self.invalid(f"the padding is wider than the result of an input of size {size}.")
        return Spec(self.shape_as_given(shape), x.dtype)

    def forward(self, on: Arithmetic, x: Array, weight: Array) -> Array:
        x = self.planar(x)
        return self.as_given(
            self._scatter(on, x, weight, self._size(x.shape[2:], weight.shape[2:]))
        )

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        dy = self.planar(dy)
        return (
            self.as_given(self._gather(on, dy, saved.input(1))) if saved.wanted[0] else None,
            self._by_weight(on, dy, self.planar(saved.x), saved.shape(1))
            if saved.wanted[1]
            else None,
        )

    def _size(self, size: Shape, kernel: Shape) -> Shape:
        if any(extra >= s for extra, s in zip(self.output_padding, self.stride, strict=True)):
            raise self.invalid("output_padding must be smaller than the stride.")
        axes = zip(
            size, kernel, self.dilation, self.stride, self.padding, self.output_padding, strict=True
        )
        return tuple(
            (n - 1) * s - sum(pad) + d * (k - 1) + 1 + extra for n, k, d, s, pad, extra in axes
        )


class DepthwiseConv2dTranspose(Conv2dTranspose):
    name = "depthwise_conv2d_transpose"


class Conv3dTranspose(Conv2dTranspose):
    name = "conv3d_transpose"
