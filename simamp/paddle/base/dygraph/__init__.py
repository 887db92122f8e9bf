"""Eager mode."""

from simamp.paddle.base.dygraph import base, math_op_patch, tensor_patch_methods, tracer
from simamp.paddle.base.dygraph.base import (
    disable_dygraph,
    enable_dygraph,
    grad,
    guard,
    no_grad,
    no_grad_,
)
from simamp.paddle.base.dygraph.tracer import Tracer
