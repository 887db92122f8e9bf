"""Reductions and scans. No axes means all of them."""

from collections.abc import Callable

from simamp.framework.arguments import (
    IntArray,
    deliver,
    integers,
    named,
    with_out,
)
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Op, Tensor, run
from simamp.ops import norms, scans
from simamp.ops import reductions as ops
from simamp.ops.variance import StandardDeviation, Variance

__all__ = [
    "all", "any", "argmax", "argmin", "clip_by_norm", "cumsum", "cumsum_", "frobenius_norm",
    "logsumexp", "max", "mean", "mean_all", "min", "p_norm", "prod", "squared_l2_norm", "std",
    "sum", "var",
]  # fmt: skip

Axes = IntArray | None


def _reduction(name: str, op: type[ops.Reduction]) -> Callable[..., Tensor]:
    def function(
        x: Tensor,
        axis: Axes = None,
        keepdim: bool = False,
        name: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        return deliver(run(op(integers(axis), keepdim), x), out)

    return named(name, function)


def _position(name: str, op: type[ops.ArgExtreme]) -> Callable[..., Tensor]:
    def function(
        x: Tensor,
        axis: int | Tensor | None = None,
        keepdim: bool = False,
        dtype: DTypeLike = "int64",
        name: str | None = None,
    ) -> Tensor:
        return run(op(integers(axis), keepdim, numpy_dtype(dtype)), x)

    return named(name, function)


max = _reduction("max", ops.Max)
min = _reduction("min", ops.Min)
mean = _reduction("mean", ops.Mean)
all = aliased(_reduction("all", ops.All))
any = aliased(_reduction("any", ops.Any))
logsumexp = aliased(_reduction("logsumexp", ops.LogSumExp))
argmax = aliased(_position("argmax", ops.ArgMax))
argmin = aliased(_position("argmin", ops.ArgMin))


@aliased
@with_out
def sum(
    x: Tensor,
    axis: Axes = None,
    dtype: DTypeLike = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    if isinstance(dtype, bool):  # PyTorch's order.
        dtype, keepdim = keepdim or None, dtype
    return run(ops.Sum(integers(axis), keepdim, None if dtype is None else numpy_dtype(dtype)), x)


def mean_all(x: Tensor) -> Tensor:
    return run(ops.MeanAll(), x)


@with_out
def prod(x: Tensor, axis: Axes, keepdim: bool, reduce_all: bool) -> Tensor:
    return run(ops.Prod(() if reduce_all else integers(axis), keepdim), x)


def p_norm(
    x: Tensor,
    porder: float = 2,
    axis: int = -1,
    epsilon: float = 1e-12,
    keepdim: bool = False,
    asvector: bool = False,
) -> Tensor:
    """`epsilon` has no part in the value."""
    return run(norms.PNorm(() if asvector else (axis,), keepdim, float(porder)), x)


def frobenius_norm(x: Tensor, axis: Axes, keep_dim: bool, reduce_all: bool) -> Tensor:
    return run(norms.PNorm(() if reduce_all else integers(axis), keep_dim, 2.0), x)


def squared_l2_norm(x: Tensor) -> Tensor:
    return run(norms.SquaredL2Norm(), x)


@with_out
def var(
    x: Tensor,
    axis: Axes = (),
    keepdim: bool = False,
    unbiased: bool | None = True,
    correction: float = 1,
) -> Tensor:
    """Only `correction` counts: callers have already folded `unbiased` into it."""
    return run(Variance(integers(axis), keepdim, correction), x)


def std(
    x: Tensor,
    axis: Axes = (),
    keepdim: bool = False,
    unbiased: bool | None = True,
    correction: float = 1,
) -> Tensor:
    return run(StandardDeviation(integers(axis), keepdim, correction), x)


def _cumsum(axis: int | Tensor, flatten: bool, exclusive: bool, reverse: bool) -> Op:
    return scans.CumSum(None if flatten else int(axis), exclusive, reverse)


@with_out
def cumsum(
    x: Tensor,
    axis: int | Tensor = -1,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    return run(_cumsum(axis, flatten, exclusive, reverse), x)


def cumsum_(
    x: Tensor,
    axis: int | Tensor = -1,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    return run.in_place(_cumsum(axis, flatten, exclusive, reverse), x)


def clip_by_norm(x: Tensor, max_norm: float) -> Tensor:
    return run(norms.ClipByNorm(max_norm), x)
