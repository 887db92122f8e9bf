"""The cross entropy of logits that are split among ranks."""

import numpy as np

from simamp.arithmetic.formats import FLOAT16, Array
from simamp.device import Arithmetic
from simamp.kernels.cuda.families import CUDA2
from simamp.ops.tensor_parallel import CrossEntropy


@CUDA2.forward(CrossEntropy)
def split_cross_entropy(
    op: CrossEntropy, on: Arithmetic, logits: Array, label: Array, *everyones: Array
) -> tuple[Array, Array]:
    """Keeps the loss from being infinite, and multiplies by the reciprocal of the sum."""
    e, total, chosen = op.reduced(on, label, *everyones)
    loss = _tolerable(on, on.round(_tolerable(on, on.round(on.log(total))) - chosen))
    return np.where(label == op.ignore_index, 0, loss), e * on.round(1 / total)


def _tolerable(on: Arithmetic, x: Array) -> Array:
    """In float16, even a NaN becomes a number: the smallest normal one."""
    if on.dtype == FLOAT16:
        limits = np.where(x > 0, on.constant(65504), on.constant(2**-14))
        return np.where(np.isfinite(x), x, limits)
    return np.where(np.isinf(x), np.copysign(on.constant(1e20), x), x)
