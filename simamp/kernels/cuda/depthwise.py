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
from simamp.ops.convolution import Convolution, DepthwiseConv2d, DepthwiseConv2dTranspose
from simamp.ops.ordered_convolution import Passes

_BLOCK = 512
# How many threads' totals to hold at a time, to stay in the CPU's cache.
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
    def of(cls, op: Convolution, on: Arithmetic, images: Shape, weight: Shape) -> "_Kernels | None":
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
        met = _shared_out(_met(images, self.sweeps)[0])
        # With the threads that have no window, which fill the last warp.
        met = np.pad(met, [(0, 0)] * 3 + [(0, -met.shape[-1] % WARP)])
        windows = _shared_out(_numbered(dy.shape[2:]))
        windows = np.pad(windows, [(0, 0), (0, -windows.shape[-1] % WARP)])
        terms, sums = _by_position(images), []
        for each in range(dy.shape[1]):
            factors = _by_position(dy[:, each])
            for taps in portions(math.prod(self.weight[2:]), windows.shape[1] * self.groups, _HELD):
                some = met.reshape(-1, *windows.shape)[taps].swapaxes(0, 1)
                lanes = chains(terms, factors, _rows(some, windows[:, None]), self.totals)
                lanes = lanes.reshape(some.shape[1], -1, WARP, self.groups)
                sums.append(tree_sum(lanes, (2,), accumulator=self.totals))
        warps = dealt(np.concatenate(sums).transpose(2, 0, 1), WARP)
        return tree_sum(warps, (2, 3), accumulator=self.totals).reshape(self.weight)

    def _chained(self, images: Array, filters: Array, sweeps: Sweeps) -> Array:
        """A thread for each result. It skips the taps that meet no element."""
        shape = images.shape[2], *(sweep.windows for sweep in sweeps)
        met = _met(images, sweeps).reshape(-1, math.prod(shape))
        terms, rows = _by_position(images), _rows(met, _numbered((len(met), 1)))
        results = [
            chains(terms, _by_position(factors), rows, self.totals)
            for factors in filters.swapaxes(0, 1)
        ]
        joined = np.stack(results) if len(results) > 1 else results[0]
        return np.moveaxis(joined.reshape(-1, *shape, self.groups), -1, 0)


def _goes_to_cudnn(op: Convolution, on: Arithmetic, sweeps: Sweeps) -> bool:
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


def _by_position(x: Array) -> Array:
    """From (group, ...) to (position, group). All the groups take the same steps, side by side."""
    return np.ascontiguousarray(np.moveaxis(x, 0, -1)).reshape(-1, len(x))


def _numbered(shape: Shape) -> Array:
    """Positions count from 1, so that the zeros of any padding stand for no element."""
    return np.arange(1, math.prod(shape) + 1, dtype=np.int32).reshape(shape)


def _met(images: Array, sweeps: Sweeps) -> Array:
    """The positions that the taps meet: (channel, *kernel, batch, row, column)."""
    met: Array = patches(_numbered((1, *images.shape[1:])), sweeps)[0]
    return met


def _rows(terms: Array, factors: Array) -> Array:
    """What `chains` takes, from positions (step, ...). No element becomes `SKIPPED`."""
    rows = np.stack(np.broadcast_arrays(terms, factors)).reshape(2, len(terms), -1)
    rows -= 1
    return rows


def _shared_out(x: Array) -> Array:
    """From (..., batch, row, column) to (..., step, thread). Threads take whole rows at a time."""
    *lead, batch, rows, columns = x.shape
    if rows * columns < WARP:
        return dealt(x.reshape(*lead, -1), min(batch * rows * columns, _BLOCK))
    threads = min(max(_BLOCK // columns, 1), rows) * columns
    return dealt(x.reshape(*lead, batch, -1), threads).reshape(*lead, -1, threads)
