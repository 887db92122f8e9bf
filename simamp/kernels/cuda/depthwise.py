"""Paddle's own kernels for depthwise convolution. Their totals have the dtype of the tensors."""

import math
from dataclasses import dataclass

import numpy as np

from simamp.arithmetic.chains import chains, dealt
from simamp.arithmetic.convolution import Sweeps, patches, portions, spread
from simamp.arithmetic.cuda.trees import WARP
from simamp.arithmetic.formats import FLOAT16, FLOAT32, Array, DType
from simamp.arithmetic.sums import tree_sum
from simamp.device import Arithmetic
from simamp.device.convolutions import is_unaltered
from simamp.engine.op import Saved, Shape
from simamp.kernels.cuda.families import CUDA2
from simamp.kernels.cuda.lanes import guess_fusions
from simamp.ops.convolution import Conv2d, DepthwiseConv2d, DepthwiseConv2dTranspose
from simamp.ops.ordered_convolution import Passes

_BLOCK = 512
# How many elements of patches to hold at a time, to stay in the CPU's cache.
_HELD = 1 << 18


@CUDA2.forward(DepthwiseConv2d)
def depthwise(op: DepthwiseConv2d, on: Arithmetic, x: Array, weight: Array) -> Array | None:
    x = op.planar(x)
    kernels = _Kernels.of(op, on, x.shape, weight.shape)
    return None if kernels is None else op.as_given(kernels.forward(x, weight))


@CUDA2.backward(DepthwiseConv2d)
def depthwise_gradient(
    op: DepthwiseConv2d, on: Arithmetic, dy: Array, saved: Saved
) -> tuple[Array | None, ...] | None:
    kernels = _Kernels.of(op, on, op.planar_shape(saved.shape()), saved.shape(1))
    if kernels is None:
        return None
    dy = op.planar(dy)
    return (
        op.as_given(kernels.input_gradient(dy, saved.input(1))) if saved.wanted[0] else None,
        kernels.weight_gradient(op.planar(saved.x), dy) if saved.wanted[1] else None,
    )


@CUDA2.forward(DepthwiseConv2dTranspose)
def transposed(
    op: DepthwiseConv2dTranspose, on: Arithmetic, x: Array, weight: Array
) -> Array | None:
    kernels = _Kernels.of(op, on, op.planar_shape(op.infer(x, weight).shape), weight.shape)
    return None if kernels is None else op.as_given(kernels.input_gradient(op.planar(x), weight))


@CUDA2.backward(DepthwiseConv2dTranspose)
def transposed_gradient(
    op: DepthwiseConv2dTranspose, on: Arithmetic, dy: Array, saved: Saved
) -> tuple[Array | None, ...] | None:
    dy = op.planar(dy)
    if (kernels := _Kernels.of(op, on, dy.shape, saved.shape(1))) is None:
        return None
    return (
        op.as_given(kernels.forward(dy, saved.input(1))) if saved.wanted[0] else None,
        kernels.weight_gradient(dy, op.planar(saved.x)) if saved.wanted[1] else None,
    )


@dataclass(frozen=True)
class _Kernels(Passes):
    #: The dtype of the running totals.
    totals: DType
    channels_last: bool

    @classmethod
    def of(cls, op: Conv2d, on: Arithmetic, images: Shape, weight: Shape) -> "_Kernels | None":
        if weight[1] != 1 or 0 in (*images, *weight) or not is_unaltered(on):
            return None
        sweeps, totals = op.sweeps(images[2:], weight[2:]), on.dtype
        if _goes_to_cudnn(op, on, sweeps):
            on.rests_on("guessed", "the order of its products")
            totals = FLOAT32
        elif totals == FLOAT16:
            guess_fusions(on)
        return cls(on, op.groups, images, weight, sweeps, totals, op.channels_last)

    def forward(self, x: Array, weight: Array) -> Array:
        return self.by_batch(self._chained(self.by_group(x), self.filters(weight), self.sweeps))

    def input_gradient(self, dy: Array, weight: Array) -> Array:
        rows, columns = self.sweeps
        is_unrolled = (
            self.weight[0] <= 2 * self.groups
            and rows.stride == columns.stride <= 2
            and rows.taps == columns.taps in (3, 5)
        )
        operands = self.by_group(dy), self.filters(weight), self.sweeps, self.images[2:]
        return self.by_batch(spread(self._chained, *operands, is_unrolled or self.channels_last))

    def weight_gradient(self, x: Array, dy: Array) -> Array:
        """A block of threads for each weight. They share out the windows, then add by halves."""
        if self.channels_last:
            self.on.rests_on("assumed", "the order of its atomic additions")
        images, dy = self.by_group(x), self.by_group(dy)
        inside = _shared_out(_inside(images, self.sweeps))
        lanes = np.empty((*dy.shape[:2], *self.weight[2:], inside.shape[-1]), FLOAT32)
        for part in portions(self.groups, images[0].size, _HELD):
            met, factors = patches(images[part], self.sweeps)[:, 0], _shared_out(dy[part])
            for tap in np.ndindex(self.weight[2:]):
                terms = _shared_out(met[:, *tap])
                for each in range(dy.shape[1]):
                    lanes[part, each][:, *tap] = chains(
                        terms, factors[:, each], inside[tap], self.totals
                    )
        warps = tree_sum(dealt(lanes, WARP), (5,), accumulator=self.totals)
        return tree_sum(dealt(warps, WARP), (4, 5), accumulator=self.totals).reshape(self.weight)

    def _chained(self, images: Array, filters: Array, sweeps: Sweeps) -> Array:
        """A thread for each result. It skips the taps that meet no element."""
        shape = images.shape[2], *(sweep.windows for sweep in sweeps)
        factors = filters.reshape(*filters.shape[:2], -1, 1)
        depth, count = factors.shape[2], math.prod(shape)
        inside = np.tile(_inside(images, sweeps).reshape(-1, count), (images.shape[1], 1))
        result = np.empty((*filters.shape[:2], count), FLOAT32)
        for part in portions(self.groups, depth * count, _HELD):
            terms = patches(images[part], sweeps).reshape(-1, depth, count)
            for each in range(filters.shape[1]):
                result[part, each] = chains(terms, factors[part, each], inside, self.totals)
        return result.reshape(*filters.shape[:2], *shape)


def _goes_to_cudnn(op: Conv2d, on: Arithmetic, sweeps: Sweeps) -> bool:
    """As `UseCudnnDepthwise` decides. cuDNN keeps its totals in float32."""
    rows, columns = sweeps
    return (
        isinstance(op, DepthwiseConv2d)
        and on.dtype == FLOAT16
        and on.device.paddle.place.capability >= (7, 0)
        and all(sweep.stride == sweep.spacing == 1 for sweep in sweeps)
        and rows.taps == columns.taps in (1, 3, 5, 7)
        and (op.channels_last or op.groups >= 32)
    )


def _inside(images: Array, sweeps: Sweeps) -> Array:
    """Where the taps meet the image and not its padding: (*kernel, batch, row, column)."""
    inside: Array = patches(np.ones((1, 1, *images.shape[2:]), bool), sweeps)[0, 0]
    return inside


def _shared_out(x: Array) -> Array:
    """From (..., batch, row, column) to (..., step, thread). Threads take whole rows at a time."""
    *lead, batch, rows, columns = x.shape
    if rows * columns < WARP:
        return dealt(x.reshape(*lead, -1), min(batch * rows * columns, _BLOCK))
    threads = min(max(_BLOCK // columns, 1), rows) * columns
    return dealt(x.reshape(*lead, batch, -1), threads).reshape(*lead, -1, threads)
