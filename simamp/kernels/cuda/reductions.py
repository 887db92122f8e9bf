"""Means that multiply by the reciprocal of the count."""

from simamp.arithmetic.formats import FLOAT32, FLOATS, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA1
from simamp.ops.reductions import Mean, MeanAll, Sum


@CUDA1.forward(Mean)
def mean(op: Mean, on: Arithmetic, x: Array) -> Array | None:
    if x.dtype not in FLOATS:
        return None
    return Sum(op.axes, op.keepdims).forward(on, x) * (1 / on.constant(op.count(x.shape)))


@CUDA1.backward(Mean)
def mean_gradient(op: Mean, on: Arithmetic, dy: Array, saved: Saved) -> Array:
    return op.spread(dy * (1 / on.constant(op.count(saved.shape()))), saved.shape())


@CUDA1.forward(MeanAll)
def mean_all(op: MeanAll, on: Arithmetic, x: Array) -> Array | None:
    """The float32 kernel scales each term, and not the sum."""
    if on.dtype != FLOAT32 or not x.size:
        return None
    return Sum(op.axes, op.keepdims).forward(on, x * (1 / on.constant(x.size)))
