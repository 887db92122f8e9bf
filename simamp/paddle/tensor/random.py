"""Random tensors. The numbers are simamp's own: the same on every device, and not Paddle's."""

from typing import Any

from simamp.framework.arguments import (
    dtype_or_default,
    with_device,
    with_out,
    with_placement,
)
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, method
from simamp.paddle import _C_ops
from simamp.paddle.tensor.creation import full_like

__all__ = [
    "bernoulli", "gaussian", "normal", "normal_", "rand", "randint", "randn", "randperm",
    "standard_normal", "uniform", "uniform_",
]  # fmt: skip


@with_device
@with_out
def uniform(
    shape: Any,
    dtype: DTypeLike = None,
    min: Any = 0,
    max: Any = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    return _C_ops.uniform(shape, dtype_or_default(dtype), min, max, seed)


@aliased
@with_placement
@with_out
def rand(shape: Any, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return uniform(shape, dtype)


def gaussian(
    shape: Any, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: DTypeLike = None
) -> Tensor:
    return _C_ops.gaussian(shape, mean, std, seed, dtype_or_default(dtype))


@aliased
@with_placement
@with_out
def randn(shape: Any, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return gaussian(shape, dtype=dtype)


@with_device
@with_out
def standard_normal(shape: Any, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return gaussian(shape, dtype=dtype)


@aliased
@with_out
def normal(mean: Any = 0.0, std: Any = 1.0, shape: Any = None, name: str | None = None) -> Tensor:
    for given in (mean, std):
        if isinstance(given, Tensor):
            return gaussian(given.shape, dtype=given.dtype) * std + mean
    return gaussian(shape, mean, std)


def randint(
    low: int = 0,
    high: int | None = None,
    shape: Any = (1,),
    dtype: DTypeLike = None,
    name: str | None = None,
) -> Tensor:
    low, high = (0, low) if high is None else (low, high)
    return _C_ops.randint(low, high, shape, dtype or "int64")


@with_placement
@with_out
def randperm(n: int, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    return _C_ops.randperm(n, dtype)


def bernoulli(x: Tensor, p: float | None = None, name: str | None = None) -> Tensor:
    return _C_ops.bernoulli(x if p is None else full_like(x, p))


@method
def uniform_(
    x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    x._write(uniform(x.shape, x.dtype, min, max, seed)._array)
    return x


@method
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    x._write(gaussian(x.shape, mean, std, dtype=x.dtype)._array)
    return x
