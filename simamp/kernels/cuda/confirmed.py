"""Ops whose own formulas are what Paddle's CUDA kernels compute, step for step."""

from simamp.kernels.cuda.families import CUDA2
from simamp.ops import binary

_ONE_STEP = [type(op) for op in (binary.ADD, binary.SUBTRACT, binary.MULTIPLY)]

CUDA2.confirm("forward", *_ONE_STEP)
CUDA2.confirm("backward", *_ONE_STEP)
