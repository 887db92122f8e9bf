"""The ops that Paddle's own Python still calls by their old names."""

from simamp.framework.c_ops.legacy import accuracy, check_finite_and_unscale, elementwise_add

__all__ = ["accuracy", "check_finite_and_unscale", "elementwise_add"]
