"""Activations and softmax."""

from simamp.framework.arguments import with_out
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, run
from simamp.ops import activations as ops
from simamp.ops.softmax import LogSoftmax, Softmax
from simamp.paddle import _C_ops
from simamp.paddle.tensor import cast, sigmoid, tanh

__all__ = [
    "elu", "gelu", "hardsigmoid", "hardswish", "leaky_relu", "log_softmax", "mish", "prelu", "relu",
    "relu6", "relu_", "sigmoid", "silu", "softmax", "softplus", "swiglu", "swish", "tanh",
]  # fmt: skip


def relu(x: Tensor, name: str | None = None) -> Tensor:
    return run(ops.RELU, x)


def relu_(x: Tensor, name: str | None = None) -> Tensor:
    return run.in_place(ops.RELU, x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    return run(ops.RELU6, x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    return run(ops.LeakyRelu(negative_slope), x)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`weight` holds one slope, or one for each channel."""
    assert weight.ndim <= 1, "prelu takes a weight of 0 or 1 dimensions."
    if weight.size <= 1:
        return _C_ops.prelu(x, weight, data_format, "all")
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise ValueError(f"prelu does not know the data_format {data_format!r}.")
    first = data_format.startswith("NC")
    assert x.ndim > 1, "prelu needs an input with channels for a weight of several slopes."
    assert x.shape[1 if first else -1] == weight.size, "prelu needs one slope for each channel."
    return _C_ops.prelu(x, weight, "NCHW" if first else "NHWC", "channel")


def mish(x: Tensor, name: str | None = None) -> Tensor:
    return _C_ops.mish(x, 20)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    return run(ops.Elu(alpha), x)


gelu = _C_ops.gelu


@aliased
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    return (run.in_place if inplace else run)(ops.SILU, x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    return run(ops.SWISH, x)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    return run(ops.HARDSWISH, x)


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    return run(ops.HardSigmoid(slope, offset), x)


softplus = _C_ops.softplus


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    return run(ops.Swiglu(), x, y)


@aliased
@with_out
def softmax(x: Tensor, axis: int = -1, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return run(Softmax(axis), x if dtype is None else cast(x, dtype))


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    return run(LogSoftmax(axis), x if dtype is None else cast(x, dtype))
