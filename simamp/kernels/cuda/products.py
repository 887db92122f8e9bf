"""The gradient of a matrix that a whole batch was multiplied by is one long product."""

import math

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.device.gemm import Gemm
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.ops.products import Matmul


@CUDA2.backward(Matmul)
def folded_batch(
    op: Matmul, on: Arithmetic, dy: Array, saved: Saved
) -> tuple[Array | None, ...] | None:
    """The formula already folds the batch for a right operand that has no batch axis."""
    a, b = op.matrices(saved.x, saved.input(1))
    # Paddle also folds over a batch axis of length 1, but only in the plainest case.
    is_plain = a.ndim == b.ndim == 3 and not (op.transpose_x or op.transpose_y)
    folds_a = a.ndim == 2 < b.ndim or (is_plain and len(a) == 1 < len(b))
    folds_b = is_plain and len(b) == 1 < len(a)
    if not (folds_a or folds_b):
        return None
    wanted = saved.wanted[0] and not folds_a, saved.wanted[1] and not folds_b
    da, db = op.backward(on, dy, Saved(saved.inputs, saved.outputs, wanted))
    dy = dy.reshape(*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    if folds_a and saved.wanted[0]:
        factors = (b, dy) if op.transpose_x else (dy, b)
        da = _over_all_rows(on, *(x.swapaxes(-1, -2) for x in factors)).reshape(saved.shape(0))
    if folds_b and saved.wanted[1]:
        db = _over_all_rows(on, a, dy).reshape(saved.shape(1))
    return da, db


def _over_all_rows(on: Arithmetic, a: Array, b: Array) -> Array:
    k, m, n = math.prod(a.shape[:-1]), a.shape[-1], b.shape[-1]
    left, right = a.reshape(k, m).swapaxes(0, 1), b.reshape(k, n)
    return on.product("matmul", left, right, asked=Gemm("TN", 1, m, k, n))
