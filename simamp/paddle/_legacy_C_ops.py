"""The ops that Paddle's own Python still calls by their old names."""

from simamp.framework.c_ops.legacy import (
    accuracy,
    check_finite_and_unscale,
    elementwise_add,
    hard_sigmoid,
    hard_swish,
    relu,
    relu6,
    sigmoid,
    swish,
    tanh,
)

__all__ = [
    "accuracy", "check_finite_and_unscale", "elementwise_add", "hard_sigmoid", "hard_swish", "relu",
    "relu6", "sigmoid", "swish", "tanh",
]  # fmt: skip
