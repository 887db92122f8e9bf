"""The compiled module, under the name by which Paddle's Python knows it."""

from simamp.paddle.base import libpaddle
from simamp.paddle.base.libpaddle import *  # noqa: F403

__all__ = list(libpaddle.__all__)
