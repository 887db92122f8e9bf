"""Fused operators."""

from simamp.paddle.incubate.operators.softmax_mask_fuse_upper_triangle import (
    softmax_mask_fuse_upper_triangle,
)
