"""Fused layers. simamp lacks them, but `decorate` must be able to test for them."""

from simamp.framework.lacking import absent_class
from simamp.paddle.incubate.nn import functional as functional

__all__ = [
    "FusedFeedForward", "FusedLinear", "FusedMultiHeadAttention", "FusedTransformerEncoderLayer",
    "functional",
]  # fmt: skip

FusedFeedForward = absent_class("incubate.nn.FusedFeedForward")
FusedLinear = absent_class("incubate.nn.FusedLinear")
FusedMultiHeadAttention = absent_class("incubate.nn.FusedMultiHeadAttention")
FusedTransformerEncoderLayer = absent_class("incubate.nn.FusedTransformerEncoderLayer")
