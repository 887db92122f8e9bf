"""Random tensors. Every device of one revision draws the same numbers."""

from simamp.framework.arguments import (
    IntArray,
    Scalar,
    dtype_or_default,
    with_device,
    with_out,
    with_placement,
    with_sizes,
)
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, method, run
from simamp.paddle import _C_ops
from simamp.paddle.tensor.creation import full_like

__all__ = [
    "bernoulli", "gaussian", "multinomial",
    "normal", "normal_", "rand", "randint", "randn", "randperm",
    "standard_normal", "uniform", "uniform_",
]  # fmt: skip


@with_device
@with_out
def uniform(
    shape: IntArray,
    dtype: DTypeLike = None,
    min: Scalar = 0,
    max: Scalar = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    return _C_ops.uniform(shape, dtype_or_default(dtype), min, max, seed)


@aliased
@with_placement
@with_out
@with_sizes
def rand(shape: IntArray, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return uniform(shape, dtype)


def gaussian(
    shape: IntArray, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: DTypeLike = None
) -> Tensor:
    return _C_ops.gaussian(shape, mean, std, seed, dtype_or_default(dtype))


@aliased
@with_placement
@with_out
@with_sizes
def randn(shape: IntArray, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return gaussian(shape, dtype=dtype)


@with_device
@with_out
def standard_normal(shape: IntArray, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return gaussian(shape, dtype=dtype)


@aliased
@with_out
def normal(
    mean: Scalar = 0.0, std: Scalar = 1.0, shape: IntArray | None = None, name: str | None = None
) -> Tensor:
    if isinstance(mean, Tensor):
        like = mean
    elif isinstance(std, Tensor):
        like = std
    else:
        return gaussian(() if shape is None else shape, mean, std)
    return gaussian(like.shape, dtype=like.dtype) * std + mean


def randint(
    low: int = 0,
    high: int | None = None,
    shape: IntArray = (1,),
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
@aliased
@with_out
def multinomial(
    x: Tensor, num_samples: int = 1, replacement: bool = False, name: str | None = None
) -> Tensor:
    return _C_ops.multinomial(x, num_samples, replacement)


@method
def uniform_(
    x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    return run.refill(x, uniform(x.shape, x.dtype, min, max, seed))


@method
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    return run.refill(x, gaussian(x.shape, mean, std, dtype=x.dtype))
