"""Ops whose own formulas are what Paddle's CUDA kernels compute, step for step."""

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Op
from simamp.engine.tape import Accumulate
from simamp.kernels.cuda.families import CUDA2
from simamp.ops import (
    activations,
    binary,
    convolution,
    creation,
    functions,
    loss_scaling,
    metrics,
    optimizers,
    products,
    rectifiers,
    reductions,
    unary,
)
from simamp.ops.pooling import Pool2d


def _confirm(*ops: Op | type[Op], gradients: bool) -> None:
    kinds = [op if isinstance(op, type) else type(op) for op in ops]
    CUDA2.confirm("forward", *kinds)
    if gradients:
        CUDA2.confirm("backward", *kinds)


# Where a kernel of the family takes some calls of one of these, this is about the other calls.
_confirm(
    binary.ADD, binary.SUBTRACT, binary.MULTIPLY, binary.DIVIDE, binary.Where, binary.MaskedFill,
    binary.AddN, unary.EXP, unary.LOG, unary.LOG1P, unary.SQRT, unary.SQUARE, unary.Pow, unary.Clip,
    unary.FLOOR, unary.CEIL, unary.TRUNC, functions.SINH, functions.COSH, activations.RELU,
    activations.RELU6, activations.SIGMOID, activations.HardSigmoid, activations.LeakyRelu,
    rectifiers.SOFTSIGN, rectifiers.TANH_SHRINK, rectifiers.HardTanh, rectifiers.SoftShrink,
    rectifiers.ThresholdedRelu,
    gradients=True,
)  # fmt: skip
_confirm(
    binary.POWER, unary.ABS, unary.RECIPROCAL, unary.RSQRT, unary.EXPM1, unary.LOG10, unary.SIN,
    unary.COS, unary.ACOS, unary.TANH, functions.TAN, functions.ASIN, functions.ATAN,
    functions.ASINH, functions.ACOSH, functions.ATANH, activations.SILU, activations.SWISH,
    activations.HARDSWISH, activations.Softplus, activations.Mish, activations.Gelu,
    activations.Swiglu, rectifiers.Celu, rectifiers.ScaledTanh, unary.Increment,
    loss_scaling.CheckFiniteAndUnscale, loss_scaling.UpdateLossScaling, optimizers.Skippable,
    Accumulate,
    gradients=False,
)  # fmt: skip
# These test, choose or fill, and leave a kernel nothing to round in its own way.
_confirm(
    binary.EQUAL, binary.NOT_EQUAL, binary.LESS, binary.LESS_EQUAL, binary.GREATER,
    binary.GREATER_EQUAL, binary.LOGICAL_AND, binary.LOGICAL_OR, binary.LOGICAL_XOR,
    binary.EqualAll, unary.LOGICAL_NOT, unary.IS_NAN, unary.IS_INF, unary.IS_FINITE, creation.Full,
    creation.Fill, creation.Eye, creation.OneHot, reductions.All, reductions.Any, reductions.Max,
    reductions.Min, reductions.ArgMax, reductions.ArgMin, metrics.Accuracy,
    gradients=False,
)  # fmt: skip
# Paddle reaches erf through Eigen, which is taken to call CUDA's.
CUDA2.confirm("forward", type(unary.ERF), evidence="guessed")


@CUDA2.forward(Pool2d)
def max_pool(op: Pool2d, on: Arithmetic, x: Array) -> Array | None:
    """Confirms the maximum alone: the order of an average's sum is not known."""
    return op.forward(on, x) if op.is_max else None


# These only call a library, so the evidence for the library's result is all that counts.
_LIBRARY_CALLS = (
    products.Matmul,
    products.Bmm,
    products.Linear,
    convolution.Conv2d,
    convolution.Conv3d,
    convolution.Conv2dTranspose,
    convolution.Conv3dTranspose,
)
CUDA2.confirm("forward", *_LIBRARY_CALLS, evidence="measured")
CUDA2.confirm("backward", *_LIBRARY_CALLS, evidence="measured")
