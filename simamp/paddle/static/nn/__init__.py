"""Layers and control flow, as functions that add to a program."""

from simamp.paddle.static.nn.common import batch_norm, conv2d, fc
from simamp.paddle.static.nn.control_flow import case, cond, switch_case, while_loop
from simamp.paddle.tensor import create_parameter

__all__ = [
    "batch_norm",
    "case",
    "cond",
    "conv2d",
    "create_parameter",
    "fc",
    "switch_case",
    "while_loop",
]
