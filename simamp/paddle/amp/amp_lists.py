"""The AMP lists under Paddle's name for them. Static graphs share them."""

from simamp.framework.amp_lists import (
    BF16_BLACK_LIST,
    BF16_WHITE_LIST,
    EXTRA_BLACK_LIST,
    FP16_BLACK_LIST,
    FP16_WHITE_LIST,
    ONLY_FP16_WHITE_LIST,
    WHITE_LIST,
    black_list,
    white_list,
)

__all__ = [
    "BF16_BLACK_LIST", "BF16_WHITE_LIST", "EXTRA_BLACK_LIST", "FP16_BLACK_LIST", "FP16_WHITE_LIST",
    "ONLY_FP16_WHITE_LIST", "WHITE_LIST", "black_list", "white_list",
]  # fmt: skip
