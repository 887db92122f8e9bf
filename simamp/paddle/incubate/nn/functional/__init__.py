"""Fused functions."""

from simamp.paddle.incubate.nn.functional.fused_rms_norm_ext import fused_rms_norm_ext
from simamp.paddle.incubate.nn.functional.fused_rotary_position_embedding import (
    fused_rotary_position_embedding,
)
from simamp.paddle.incubate.nn.functional.swiglu import swiglu
