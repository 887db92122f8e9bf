"""Statistics."""

from simamp.framework.arguments import Axes, as_dtype, integers, with_out
from simamp.framework.checks import expect
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import creation, reductions
from simamp.paddle import _C_ops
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
    expect(
        unbiased is None or correction == 1,
        "Only one of unbiased and correction may be given",
        ValueError,
    )
    return _C_ops.var(x, axis, keepdim, unbiased, correction if unbiased is None else unbiased)


@method
def std(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    return sqrt(var(x, axis, unbiased, keepdim))
