"""Layers and control flow, as functions that add to a program."""

from simamp.paddle.static.nn.common import batch_norm, conv2d, fc
from simamp.paddle.static.nn.control_flow import cond, while_loop

__all__ = ["batch_norm", "cond", "conv2d", "fc", "while_loop"]
