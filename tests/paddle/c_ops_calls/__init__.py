"""Calls of `_C_ops` functions, written once to run on simamp and on real Paddle."""

from tests.paddle.c_ops_calls import arithmetic, arrays, large_models, training, vision

CALLS = [*arithmetic.CALLS, *arrays.CALLS, *large_models.CALLS, *training.CALLS, *vision.CALLS]
