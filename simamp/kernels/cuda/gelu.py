"""gelu. The approximate one has vectorized float16 kernels, which group its terms differently."""

import math

from simamp.arithmetic.formats import FLOAT16, FLOAT32, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA1, CUDA2
from simamp.kernels.cuda.functors import one_minus_square
from simamp.ops.activations import Gelu

_VECTOR_LENGTH = 8
_K, _CUBIC = math.sqrt(2 / math.pi), 0.044715


@CUDA1.forward(Gelu)
def vectorized_gelu(op: Gelu, on: Arithmetic, x: Array) -> Array | None:
    return 0.5 * x * (1 + _tanh(on, x)) if _is_vectorized(op, on, x) else None


@CUDA1.backward(Gelu)
def vectorized_gelu_gradient(op: Gelu, on: Arithmetic, dy: Array, saved: Saved) -> Array | None:
    if not _is_vectorized(op, on, dy):
        return None
    x = saved.x
    t = _tanh(on, x)
    slope = (1 - t * t) * (0.79788456 + 0.1070322243 * x * x)
    return (0.5 * x * slope + 0.5 * (1 + t)) * dy


def _is_vectorized(op: Gelu, on: Arithmetic, x: Array) -> bool:
    return op.approximate and on.dtype == FLOAT16 and x.size % _VECTOR_LENGTH == 0


def _tanh(on: Arithmetic, x: Array) -> Array:
    return on.tanh(0.79788456 * x * (1 + 0.044715 * x * x))


@CUDA2.forward(Gelu)
def fused_gelu(op: Gelu, on: Arithmetic, x: Array) -> Array | None:
    if not op.approximate or x.dtype != FLOAT32:
        return None
    return 0.5 * x * (1 + _fused_tanh(op, on, x))


@CUDA2.backward(Gelu)
def fused_gelu_gradient(op: Gelu, on: Arithmetic, dy: Array, saved: Saved) -> Array | None:
    if dy.dtype != FLOAT32:
        return None
    x, k = saved.x, on.constant(_K)
    if not op.approximate:
        return dy * (on.normal_cdf(x) + x * (on.exp(-0.5 * x * x) * math.sqrt(0.5 / math.pi)))
    t = _fused_tanh(op, on, x)
    if _is_vectorized(op, on, x):
        slope = one_minus_square(on, t) * on.fma(0.1070322243 * x, x, k)
        return (0.5 * (1 + t) + 0.5 * x * slope) * dy
    inner_slope = on.fma(x, k, k * _CUBIC * 3 * (x * x * x))
    return 0.5 * on.fma(one_minus_square(on, t), inner_slope, 1 + t) * dy


def _fused_tanh(op: Gelu, on: Arithmetic, x: Array) -> Array:
    if _is_vectorized(op, on, x):
        return on.tanh(_K * x * on.fma(_CUBIC * x, x, on.constant(1)))
    return on.tanh(_K * on.fma(x * x * x, on.constant(_CUBIC), x))
