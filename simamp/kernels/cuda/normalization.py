"""The two forward kernels of layer_norm, and batch_norm's way around a batch of one value."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA1
from simamp.ops.normalization import BatchNorm, LayerNorm, affine, average

TWO_PASS_WIDTHS = frozenset({768, 1024, 1280, 1536, 1792, 2048, 4096})


@CUDA1.forward(LayerNorm)
def layer_norm(
    op: LayerNorm, on: Arithmetic, x: Array, scale: Array | None, bias: Array | None
) -> tuple[Array, ...]:
    """Some widths have a kernel that scales last. The rest take the variance in one pass."""
    rows = op.rows(x)
    mean = average(on, rows, (1,))
    centred = rows - mean
    if rows.shape[1] in TWO_PASS_WIDTHS and scale is not None and bias is not None:
        variance = average(on, centred * centred, (1,))
        y = scale.reshape(-1) * (on.rsqrt(variance + op.epsilon) * centred) + bias.reshape(-1)
    else:
        variance = average(on, rows * rows, (1,)) - mean * mean
        variance = np.where(variance < 0, 0, variance)
        y = affine(centred, on.rsqrt(variance + op.epsilon), scale, bias, (-1,))
    return op.results(x.shape, y, mean, variance)


def _is_skipped(op: BatchNorm, on: Arithmetic, x: Array, mean: Array) -> bool:
    skips = on.device.paddle.backend.skips_batch_norm_of_one
    return bool(skips) and op.training and x.size == mean.size


@CUDA1.forward(BatchNorm)
def batch_norm_of_one(
    op: BatchNorm, on: Arithmetic, x: Array, scale: Array | None, bias: Array | None, *kept: Array
) -> tuple[Array, ...] | None:
    """With one value for each channel, the input and the running statistics pass unchanged."""
    if not _is_skipped(op, on, x, kept[0]):
        return None
    return x, *kept, np.zeros_like(kept[0]), np.ones_like(kept[0])


@CUDA1.backward(BatchNorm)
def batch_norm_of_one_gradient(
    op: BatchNorm, on: Arithmetic, dy: Array, saved: Saved
) -> tuple[Array, ...] | None:
    if not _is_skipped(op, on, dy, saved.inputs[3]):
        return None
    none = np.zeros(dy.size, dy.dtype)
    return dy, none, none
