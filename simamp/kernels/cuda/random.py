"""The random ops follow the device's stream, and say themselves how far that is known."""

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.ops import random as ops

CUDA2.confirm(
    "forward",
    *(ops.Uniform, ops.Gaussian, ops.TruncatedGaussian, ops.RandInt, ops.RandPerm),
    *(ops.Bernoulli, ops.Dropout, ops.Multinomial, ops.Exponential),
)
CUDA2.confirm("backward", ops.Dropout, ops.Exponential)


@CUDA2.forward(ops.Dropout)
def inferring_dropout(op: ops.Dropout, on: Arithmetic, x: Array) -> tuple[Array, None] | None:
    scaled = _downscaled(op, on, x)
    return None if scaled is None else (scaled, None)


@CUDA2.backward(ops.Dropout)
def inferring_dropout_grad(
    op: ops.Dropout, on: Arithmetic, dy: Array, saved: Saved
) -> Array | None:
    return _downscaled(op, on, dy)


def _downscaled(op: ops.Dropout, on: Arithmetic, x: Array) -> Array | None:
    """By `scale`'s kernel: it adds a bias of 0 first, and keeps its factor in float32."""
    if op.stream is not None or op.upscale_in_train:
        return None
    return (x + on.constant(0)) * (on.constant(1) - on.constant(op.p))
