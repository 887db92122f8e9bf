"""Reductions and scans."""

from typing import Any

from simamp.arithmetic.formats import FLOAT16, FLOATS
from simamp.framework.arguments import Axes, TensorFunction, deliver, integers, named, with_out
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import reductions as ops
from simamp.paddle.tensor import math
from simamp.paddle.tensor.creation import astype

__all__ = [
    "all", "any", "argmax", "argmin", "cumsum", "logsumexp", "max", "mean", "min", "norm", "prod",
    "std", "sum", "var",
]  # fmt: skip


def _reduction(name: str, op: type[ops.Reduction]) -> TensorFunction:
    def function(
        x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None
    ) -> Tensor:
        return run(op(integers(axis), keepdim), x)

    return method(
        named(name, function) if op in (ops.Max, ops.Min) else with_out(named(name, function))
    )


def _position(name: str, op: type[ops.ArgMax]) -> TensorFunction:
    def function(
        x: Tensor,
        axis: int | None = None,
        keepdim: bool = False,
        dtype: DTypeLike = "int64",
        name: str | None = None,
    ) -> Tensor:
        return run(op(integers(axis), keepdim, numpy_dtype(dtype)), x)

    return method(named(name, function))


max = _reduction("max", ops.Max)
min = _reduction("min", ops.Min)
all = _reduction("all", ops.All)
any = _reduction("any", ops.Any)
logsumexp = _reduction("logsumexp", ops.LogSumExp)
argmax = _position("argmax", ops.ArgMax)
argmin = _position("argmin", ops.ArgMin)


def _as(x: Tensor, dtype: DTypeLike) -> Tensor:
    return x if dtype is None else astype(x, dtype)


@method
@with_out
def sum(
    x: Tensor,
    axis: Axes = None,
    dtype: DTypeLike = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    return run(ops.Sum(integers(axis), keepdim, None if dtype is None else numpy_dtype(dtype)), x)


@method
@with_out
def mean(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike = None,
) -> Tensor:
    return run(ops.Mean(integers(axis), keepdim), _as(x, dtype))


@method
def prod(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    dtype: DTypeLike = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    return deliver(run(ops.Prod(integers(axis), keepdim), _as(x, dtype)), out)


@method
@with_out
def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    x = _as(x, "int64" if dtype is None and x._array.dtype not in FLOATS else dtype)
    return run(ops.CumSum(axis), x)


@method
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
    total = sum(math.pow(x - mean(x, axis, keepdim=True), 2), axis, wide, keepdim)
    freedom = x.size // total.size - (correction if unbiased is None else unbiased)
    return astype(math.divide(total, freedom), x.dtype)


@method
def std(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    return math.sqrt(var(x, axis, unbiased, keepdim))


@method
def norm(
    x: Tensor,
    p: Any = None,
    axis: Axes = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> Tensor:
    axes = integers(axis)
    if p == "nuc" or (len(axes) == 2 and p != "fro"):
        lacks(f"the matrix norm p={2 if p is None else p!r}")
    order = 2.0 if p in (None, "fro") else float(p)
    return deliver(run(ops.PNorm(axes, keepdim, order), _as(x, dtype)), out)
