"""Fused layers, which model files can import even without Paddle's source."""

from simamp.framework.lacking import absent_class, unless_borrowed
from simamp.paddle.incubate.nn import functional as functional

__all__ = [
    "FusedFeedForward", "FusedLinear", "FusedMultiHeadAttention", "FusedTransformerEncoderLayer",
    "functional",
]  # fmt: skip

FusedFeedForward = unless_borrowed(absent_class("incubate.nn.FusedFeedForward"))
FusedLinear = unless_borrowed(absent_class("incubate.nn.FusedLinear"))
FusedMultiHeadAttention = unless_borrowed(absent_class("incubate.nn.FusedMultiHeadAttention"))
FusedTransformerEncoderLayer = unless_borrowed(
    absent_class("incubate.nn.FusedTransformerEncoderLayer")
)
