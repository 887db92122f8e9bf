"""cuDNN's batch norm, and its softmax of long rows, as fitted to recordings from an H200."""

import math

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.cuda.trees import Deal, fold, fold_twice, pairs
from simamp.arithmetic.formats import HALVES, Array
from simamp.device import Arithmetic
from simamp.device.evidence import Grade, weakest
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.kernels.cuda.lanes import takes_trees
from simamp.ops.normalization import BatchNorm
from simamp.ops.softmax import LIBRARY_ROWS, LogSoftmax, Normalizing, Softmax

_ROW = Deal(256)
_CHANNEL_LANES = 512
#: The longest recorded channel, in bytes, that cuDNN read only once. Longer ones differ.
_READ_ONCE = 1 << 16


@CUDA2.forward(BatchNorm)
def batch_norm(
    op: BatchNorm,
    on: Arithmetic,
    x: Array,
    scale: Array | None,
    bias: Array | None,
    running_mean: Array,
    running_variance: Array,
) -> tuple[Array | None, ...] | None:
    if (deal := _channel_deal(op, on, x)) is None:
        return None
    scale = np.ones_like(running_mean) if scale is None else scale
    bias = np.zeros_like(running_mean) if bias is None else bias
    if not op.training:
        centred = (x - _along(op, x, running_mean)) * _along(op, x, scale)
        r = on.rsqrt(running_variance + op.epsilon)
        return on.fma(centred, _along(op, x, r), _along(op, x, bias)), *[None] * 4

    rows = _by_channel(op, x)
    n = on.constant(rows.shape[1])
    mean = fold_twice(deal.chain(rows)) * (1 / n)
    centred = rows - mean[:, None]
    variance = fold_twice(deal.fused_chain(centred, centred)) * (1 / n)
    r = on.rsqrt(variance + op.epsilon)
    gain, new = scale * r, 1 - on.constant(op.momentum)
    correction = n / (n - 1) if on.variants.running_variance == "unbiased" else on.constant(1)
    return (
        on.fma(x, _along(op, x, gain), _along(op, x, bias - mean * gain)),
        on.fma(mean, new, (1 - new) * running_mean),
        on.fma(variance * new, correction, (1 - new) * running_variance),
        mean,
        r,
    )


@CUDA2.backward(BatchNorm)
def batch_norm_gradient(
    op: BatchNorm, on: Arithmetic, dy: Array, saved: Saved
) -> tuple[Array, ...] | None:
    if not op.training or (deal := _channel_deal(op, on, dy)) is None:
        return None
    r, rows = saved.output(4), _by_channel(op, dy)
    centred = saved.x - _along(op, dy, saved.output(3))
    by_bias = pairs(deal.chain(rows))
    by_scale = pairs(deal.fused_chain(rows, _by_channel(op, centred))) * r
    gain, share = (
        r if saved.inputs[1] is None else saved.input(1) * r,
        1 / on.constant(rows.shape[1]),
    )
    slope, offset = by_scale * r * share * gain, by_bias * share * gain
    dx = on.fma(dy, _along(op, dy, gain), _along(op, dy, -offset))
    return on.fma(centred, _along(op, dy, -slope), dx), by_scale, by_bias


@CUDA2.forward(Softmax)
def long_softmax(op: Softmax, on: Arithmetic, x: Array) -> Array | None:
    """The exponentials wait in the result's memory for their sum, so they are rounded twice."""
    if (rows := _long_rows(op, on, x, LIBRARY_ROWS.stop)) is None:
        return None
    e = op.exponentials(on, x).reshape(rows.shape)
    return (on.round(e) * (1 / fold(_ROW.chain(e)))[:, None]).reshape(x.shape)


@CUDA2.forward(LogSoftmax)
def long_log_softmax(op: LogSoftmax, on: Arithmetic, x: Array) -> Array | None:
    if (rows := _long_rows(op, on, x, LIBRARY_ROWS.stop)) is None:
        return None
    top = extrema.reduce_max(rows, (1,), keepdims=True)
    total = fold(_ROW.chain(on.exp(rows - top)))[:, None]
    return (rows - (top + on.log(total))).reshape(x.shape)


@CUDA2.backward(Softmax)
def long_softmax_gradient(op: Softmax, on: Arithmetic, dy: Array, saved: Saved) -> Array | None:
    if (rows := _long_rows(op, on, dy)) is None:
        return None
    y = saved.y.reshape(rows.shape)
    return (y * (rows - fold(_ROW.fused_chain(rows, y))[:, None])).reshape(dy.shape)


def _follows_cudnn(on: Arithmetic, x: Array) -> bool:
    return on.device.hardware.convolutions.order == "cudnn" and takes_trees(on, x)


def _rests_on_cudnn(on: Arithmetic, grade: Grade) -> None:
    on.rests_on(weakest(grade, on.device.hardware.convolutions.evidence), "cuDNN's steps")


def _long_rows(op: Normalizing, on: Arithmetic, x: Array, limit: float = math.inf) -> Array | None:
    """The rows as a matrix, if Paddle hands them to cuDNN."""
    if not _follows_cudnn(on, x):
        return None
    length, *inner = x.shape[op.axis :]
    if math.prod(inner) > 1 or not LIBRARY_ROWS.start <= length < limit:
        return None
    op.check_rows(on, x)
    _rests_on_cudnn(on, "measured")
    return x.reshape(-1, length)


def _channel_deal(op: BatchNorm, on: Arithmetic, x: Array) -> Deal | None:
    """How a block shares out a channel's values, if Paddle hands the batch to cuDNN."""
    if not _follows_cudnn(on, x):
        return None
    plane = math.prod(op.planar_shape(x.shape)[2:])
    count = len(x) * plane
    if count == 1 if op.training else x.ndim == 2:
        return None
    # For a plane of one value, Paddle asks for another mode than the recorded one.
    is_recorded = plane > 1 and (not op.training or count * on.dtype.itemsize <= _READ_ONCE)
    _rests_on_cudnn(on, "measured" if is_recorded else "guessed")
    return Deal(_CHANNEL_LANES, 2 if on.dtype in HALVES and plane % 2 == 0 else 1)


def _by_channel(op: BatchNorm, x: Array) -> Array:
    x = op.planar(x)
    return x.swapaxes(0, 1).reshape(x.shape[1], -1)


def _along(op: BatchNorm, x: Array, values: Array) -> Array:
    """One value for each channel, shaped to broadcast to `x`."""
    return values.reshape(-1, *[1] * (0 if op.channels_last else x.ndim - 2))
