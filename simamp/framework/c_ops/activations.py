"""Activations and softmax."""

from simamp.framework.arguments import is_channels_last, with_out
from simamp.framework.c_ops.signatures import in_place, unary
from simamp.framework.keyword_aliases import aliased, also_taking
from simamp.framework.tensor import Tensor, run
from simamp.ops import activations as ops
from simamp.ops.softmax import LogSoftmax, Softmax

__all__ = [
    "elu", "elu_", "gelu", "hardsigmoid", "hardswish", "leaky_relu", "leaky_relu_", "log_softmax",
    "mish", "prelu", "relu", "relu6", "relu_", "sigmoid", "sigmoid_", "silu", "silu_", "softmax",
    "softmax_", "softplus", "swiglu", "swish",
]  # fmt: skip

relu = unary("relu", ops.RELU)
relu_ = in_place("relu_", ops.RELU)
sigmoid = aliased(unary("sigmoid", ops.SIGMOID))
sigmoid_ = in_place("sigmoid_", ops.SIGMOID)
silu = unary("silu", ops.SILU)
silu_ = in_place("silu_", ops.SILU)
relu6 = unary("relu6", ops.RELU6)
swish = unary("swish", ops.SWISH)
hardswish = unary("hardswish", ops.HARDSWISH)


def leaky_relu(x: Tensor, negative_slope: float = 0.02) -> Tensor:
    return run(ops.LeakyRelu(negative_slope), x)


def leaky_relu_(x: Tensor, negative_slope: float = 0.02) -> Tensor:
    return run.in_place(ops.LeakyRelu(negative_slope), x)


def prelu(x: Tensor, alpha: Tensor, data_format: str = "NCHW", mode: str = "all") -> Tensor:
    return run(ops.PRelu(mode, is_channels_last(data_format)), x, alpha)


def mish(x: Tensor, threshold: float) -> Tensor:
    return run(ops.Mish(threshold), x)


def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return run(ops.Elu(alpha), x)


def elu_(x: Tensor, alpha: float = 1.0) -> Tensor:
    return run.in_place(ops.Elu(alpha), x)


def hardsigmoid(x: Tensor, slope: float = 0.2, offset: float = 0.5) -> Tensor:
    return run(ops.HardSigmoid(slope, offset), x)


@also_taking(input="x")
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    if approximate not in (True, False, "tanh", "none"):
        raise ValueError(f"approximate must be a bool, 'tanh' or 'none', not {approximate!r}.")
    return run(ops.Gelu(approximate in (True, "tanh")), x)


@also_taking(input="x")
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    return run(ops.Softplus(beta, threshold), x)


def swiglu(x: Tensor, y: Tensor | None) -> Tensor:
    return run(ops.Swiglu(), x, y)


@with_out
def softmax(x: Tensor, axis: int = -1) -> Tensor:
    return run(Softmax(axis), x)


def softmax_(x: Tensor, axis: int = -1) -> Tensor:
    return run.in_place(Softmax(axis), x)


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    return run(LogSoftmax(axis), x)
