"""The vectorized kernels of the approximate gelu, which group its terms differently."""

from simamp.arithmetic.formats import FLOAT16, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA1
from simamp.ops.activations import Gelu

_VECTOR_LENGTH = 8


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
