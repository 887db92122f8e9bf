"""Paddle's own data about its ops, by their names in PIR."""

import functools
import tomllib
from importlib import resources
from typing import NamedTuple

#: The ops with a bfloat16 kernel in oneDNN, which only a program on the CPU can reach.
ONEDNN_BFLOAT16 = frozenset({
    "abs", "abs_grad", "add", "add_grad", "add_n", "bilinear_interp", "cast", "clip", "clip_grad",
    "concat", "concat_grad", "conv2d", "conv2d_grad", "conv2d_transpose", "depthwise_conv2d",
    "depthwise_conv2d_grad", "divide", "divide_grad", "elu", "elu_grad", "exp", "exp_grad",
    "expand", "expand_grad", "flatten", "flatten_grad", "full", "gelu", "gelu_grad", "hardswish",
    "hardswish_grad", "layer_norm", "leaky_relu", "leaky_relu_grad", "log_softmax", "matmul",
    "matmul_grad", "max", "mean", "mean_grad", "min", "mish", "mish_grad", "multiply",
    "multiply_grad", "nearest_interp", "pad3d", "pool2d", "pool2d_grad", "prelu", "prelu_grad",
    "relu", "relu6", "relu6_grad", "relu_grad", "reshape", "reshape_grad", "scale", "sgd",
    "shuffle_channel", "sigmoid", "sigmoid_grad", "slice", "slice_grad", "softmax", "softplus",
    "split", "split_with_num", "sqrt", "sqrt_grad", "squeeze", "squeeze_grad", "subtract",
    "subtract_grad", "sum", "sum_grad", "swish", "swish_grad", "tanh", "tanh_grad", "transpose",
})  # fmt: skip


class Facts(NamedTuple):
    in_place: frozenset[str]
    #: The dtype of each attribute that PIR passes as an operand, or `ints` for a list.
    attribute_operands: dict[str, str]
    #: Pairs such as `keepdim:keep_dim`.
    old_attribute_names: dict[str, str]


@functools.cache
def facts() -> Facts:
    table = tomllib.loads((resources.files(__package__) / "pir_ops.toml").read_text("utf-8"))
    return Facts(frozenset(table.pop("in_place").split()), **table)
