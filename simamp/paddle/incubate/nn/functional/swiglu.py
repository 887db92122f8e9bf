"""The gated activation of Llama."""

from simamp.paddle.nn.functional import swiglu

__all__ = ["swiglu"]
