"""Activations whose kernels turn a NaN into a bound, and so hide an overflow from the scaler."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Op
from simamp.kernels.cuda.families import ROCM2
from simamp.ops.activations import RELU6, HardSigmoid


@ROCM2.forward(type(RELU6))
def relu6(op: Op, on: Arithmetic, x: Array) -> Array:
    """NaN becomes 6, and -0.0 becomes 0.0."""
    return np.where(x <= 0, 0, np.where(x < 6, x, 6))


@ROCM2.forward(HardSigmoid)
def hard_sigmoid(op: HardSigmoid, on: Arithmetic, x: Array) -> Array:
    """NaN becomes 0."""
    y = op.forward(on, x)
    return np.where(y > 0, y, 0)
