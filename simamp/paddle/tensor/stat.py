"""Statistics."""

from simamp.arithmetic.formats import FLOAT16
from simamp.framework.arguments import Axes, as_dtype, integers, with_out
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import creation, reductions
from simamp.paddle.tensor.math import divide, pow, sum
from simamp.paddle.tensor.ops import sqrt

__all__ = ["mean", "numel", "std", "var"]


@method
def numel(x: Tensor, name: str | None = None) -> Tensor:
    return run(creation.Size(), x)


@method
@aliased
@with_out
def mean(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike = None,
) -> Tensor:
    return run(reductions.Mean(integers(axis), keepdim), as_dtype(x, dtype))


@method
@aliased
@with_out
def var(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
) -> Tensor:
    if -1 in x.shape:
        lacks("var and std of a tensor with a dynamic dimension")
    wide = "float32" if x._array.dtype == FLOAT16 else None
    total = sum(pow(x - mean(x, axis, keepdim=True), 2), axis, wide, keepdim)
    freedom = x.size // total.size - (correction if unbiased is None else unbiased)
    return as_dtype(divide(total, freedom), x.dtype)


@method
def std(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    return sqrt(var(x, axis, unbiased, keepdim))
