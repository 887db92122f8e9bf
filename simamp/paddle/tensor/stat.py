"""Statistics."""

from simamp.arithmetic.formats import FLOAT16
from simamp.framework.arguments import Axes, as_dtype, integers, with_out
from simamp.framework.dtypes import DTypeLike
from simamp.framework.graph.builder import as_written
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import creation, reductions
from simamp.paddle.tensor.math import divide, floor_divide, pow, sum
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
    wide = "float32" if x._array.dtype == FLOAT16 else None
    total = sum(pow(x - mean(x, axis, keepdim=True), 2), axis, wide, keepdim)
    freedom = _freedom(x, total, correction if unbiased is None else unbiased)
    return as_dtype(divide(total, freedom), x.dtype)


def _freedom(x: Tensor, total: Tensor, correction: float) -> Tensor | float:
    """A number or, if the shape is dynamic, a tensor that the program computes."""
    if -1 not in x.shape:
        return x.size // total.size - correction
    with as_written():
        count = as_dtype(floor_divide(numel(x), numel(total)), "float32")
        return as_dtype(count - float(correction), total.dtype)


@method
def std(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    return sqrt(var(x, axis, unbiased, keepdim))
