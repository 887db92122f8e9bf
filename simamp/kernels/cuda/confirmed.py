"""Ops whose own formulas are what Paddle's CUDA kernels compute, step for step."""

from simamp.kernels.cuda.families import CUDA2
from simamp.ops import binary, convolution, products

_ONE_STEP = [type(op) for op in (binary.ADD, binary.SUBTRACT, binary.MULTIPLY)]

CUDA2.confirm("forward", *_ONE_STEP)
CUDA2.confirm("backward", *_ONE_STEP)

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
