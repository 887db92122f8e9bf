"""The rarer activations."""

from simamp.framework.c_ops.random import next_stream
from simamp.framework.c_ops.signatures import unary
from simamp.framework.tensor import Tensor, run
from simamp.ops import rectifiers as ops

__all__ = [
    "celu", "gumbel_softmax", "hardshrink", "hardtanh", "hardtanh_", "logsigmoid", "maxout",
    "rrelu", "selu", "softshrink", "softsign", "stanh", "tanh_shrink", "thresholded_relu",
    "thresholded_relu_",
]  # fmt: skip

logsigmoid = unary("logsigmoid", ops.LOG_SIGMOID)
softsign = unary("softsign", ops.SOFTSIGN)
tanh_shrink = unary("tanh_shrink", ops.TANH_SHRINK)


def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return run(ops.Celu(alpha), x)


def selu(x: Tensor, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> Tensor:
    return run(ops.Selu(scale, alpha), x)


def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159) -> Tensor:
    return run(ops.ScaledTanh(scale_a, scale_b), x)


def hardtanh(x: Tensor, t_min: float = 0, t_max: float = 24) -> Tensor:
    return run(ops.HardTanh(t_min, t_max), x)


def hardtanh_(x: Tensor, t_min: float = 0, t_max: float = 24) -> Tensor:
    return run.in_place(ops.HardTanh(t_min, t_max), x)


def hardshrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    return run(ops.HardShrink(threshold), x)


def softshrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    return run(ops.SoftShrink(threshold), x)


def thresholded_relu(x: Tensor, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    return run(ops.ThresholdedRelu(threshold, value), x)


def thresholded_relu_(x: Tensor, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    return run.in_place(ops.ThresholdedRelu(threshold, value), x)


def maxout(x: Tensor, groups: int, axis: int = 1) -> Tensor:
    return run(ops.Maxout(groups, axis), x)


def rrelu(x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False) -> Tensor:
    return run(ops.RandomRelu(None if is_test else next_stream(), lower, upper), x)


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1
) -> Tensor:
    return run(ops.GumbelSoftmax(axis, next_stream(), temperature, hard), x)
