"""AMP for static graphs."""

from simamp.paddle.static.amp import bf16, debugging, decorator, fp16_lists
from simamp.paddle.static.amp.decorator import decorate
from simamp.paddle.static.amp.fp16_lists import AutoMixedPrecisionLists, CustomOpLists
from simamp.paddle.static.amp.fp16_utils import fp16_guard

__all__ = [
    "AutoMixedPrecisionLists", "CustomOpLists", "bf16", "debugging", "decorate", "decorator",
    "fp16_guard", "fp16_lists",
]  # fmt: skip
