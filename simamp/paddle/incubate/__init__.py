"""Fused functions of language models."""

from simamp.paddle.incubate import nn
from simamp.paddle.incubate.operators import softmax_mask_fuse_upper_triangle
