"""Activations whose CUDA kernels round, fuse or compare otherwise than their formulas."""

import numpy as np

from simamp.arithmetic.formats import FLOAT32, Array
from simamp.arithmetic.lanes import in_one_pass
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved
from simamp.kernels.cuda import clamps
from simamp.kernels.cuda.families import CUDA2
from simamp.kernels.cuda.functors import gradient_of, one_minus_square
from simamp.kernels.cuda.halves import multiply_add, stored
from simamp.ops import activations as ops
from simamp.ops.activations import sigmoid
from simamp.ops.rectifiers import LOG_SIGMOID, HardShrink, ScaledTanh, Selu

CUDA2.forward(type(ops.RELU6))(clamps.relu6)


@gradient_of(ops.SILU)
def silu_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    s = sigmoid(on, x)
    return dy * s * on.fma(x, 1 - s, on.constant(1))


@gradient_of(ops.SWISH)
def swish_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    s = sigmoid(on, x)
    y = x * s
    return dy * on.fma(s, 1 - y, y)


@CUDA2.backward(ops.Swiglu)
def swiglu_gradient(
    op: ops.Swiglu, on: Arithmetic, dy: Array, saved: Saved
) -> Array | tuple[Array, Array]:
    joined = saved.inputs[1] is None
    gate, value = np.split(saved.x, 2, -1) if joined else (saved.x, saved.input(1))
    s = sigmoid(on, gate)
    gated = gate * s
    grads = dy * value * s * (1 + gate - gated), dy * gated
    return np.concatenate(grads, -1) if joined else grads


@gradient_of(ops.HARDSWISH)
def hardswish_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return in_one_pass(_hardswish_gradient, dy, saved.x)


def _hardswish_gradient(dy: Array, x: Array) -> Array:
    above, below = (x + 3 > 0).astype(FLOAT32), (x + 3 < 6).astype(FLOAT32)
    return dy * (above * below * (2 * x + 3) / 6 + 1 - below)


@CUDA2.forward(ops.HardSigmoid)
def hard_sigmoid(op: ops.HardSigmoid, on: Arithmetic, x: Array) -> Array | None:
    """NaN becomes 0."""
    if x.dtype != FLOAT32:
        return None
    y = multiply_add(on, x, stored(on, op.slope), stored(on, op.offset))
    return np.where(y > 0, np.where(y < 1, y, 1), 0)


@CUDA2.forward(HardShrink)
def hard_shrink(op: HardShrink, on: Arithmetic, x: Array) -> Array:
    """The threshold itself becomes 0."""
    return np.where(np.abs(x) <= stored(on, op.threshold), 0, x)


@CUDA2.backward(HardShrink)
def hard_shrink_gradient(op: HardShrink, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return np.where(np.abs(saved.x) <= stored(on, op.threshold), 0, dy)


@CUDA2.forward(ops.Elu)
def elu(op: ops.Elu, on: Arithmetic, x: Array) -> Array | None:
    return np.where(x > 0, x, op.alpha * (on.exp(x) - 1)) if x.dtype == FLOAT32 else None


@CUDA2.backward(ops.Elu)
def elu_gradient(op: ops.Elu, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    y = saved.y
    side = y if op.alpha > 0 else saved.x
    return dy * ((side > 0) + (side <= 0) * (y + op.alpha))


@CUDA2.forward(Selu)
def selu(op: Selu, on: Arithmetic, x: Array) -> Array | None:
    if x.dtype != FLOAT32:
        return None
    alpha = on.constant(op.alpha)
    return np.where(x <= 0, on.fma(on.exp(x), alpha, -alpha), x) * op.scale


@CUDA2.backward(Selu)
def selu_gradient(op: Selu, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    y, scale = saved.y, on.constant(op.scale)
    return dy * np.where(y <= 0, y + scale * op.alpha, scale)


@CUDA2.backward(ops.Softplus)
def softplus_gradient(op: ops.Softplus, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    scaled = saved.x * op.beta
    z = on.exp(scaled)
    return np.where(scaled > op.threshold, dy, dy * z / (z + 1))


@CUDA2.backward(ops.Mish)
def mish_gradient(op: ops.Mish, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    gate, slope = op.gate(on, x), np.where(x > op.threshold, 1, sigmoid(on, x))
    return dy * on.fma(x * one_minus_square(on, gate), slope, gate)


@CUDA2.backward(ScaledTanh)
def scaled_tanh_gradient(op: ScaledTanh, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return dy * op.inner * op.outer * one_minus_square(on, on.tanh(op.inner * saved.x))


@CUDA2.forward(type(LOG_SIGMOID))
def log_sigmoid(op: Op, on: Arithmetic, x: Array) -> Array | None:
    return np.where(x < 0, x, 0) - on.log1p(on.exp(-np.abs(x))) if x.dtype == FLOAT32 else None


@gradient_of(LOG_SIGMOID)
def log_sigmoid_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    z = on.exp(-np.abs(x))
    share = z / (1 + z)
    return dy * np.where(x < 0, 1 - share, share)
