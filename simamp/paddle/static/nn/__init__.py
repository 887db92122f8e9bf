"""Layers and control flow, as functions that add to a program."""

from simamp.paddle.static.nn.common import batch_norm, conv2d, fc
from simamp.paddle.static.nn.control_flow import cond, while_loop
from simamp.paddle.tensor import create_parameter

__all__ = ["batch_norm", "cond", "conv2d", "create_parameter", "fc", "while_loop"]
