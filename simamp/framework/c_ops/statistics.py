"""The rarer reductions, scans, order statistics and counts."""

from collections.abc import Sequence

from simamp.framework.arguments import IntArray, deliver, integers, with_out
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.tensor import Tensor, run
from simamp.ops import creation, diagonals, norms, reductions, scans, statistics

__all__ = [
    "amax", "amin", "bincount", "cummax", "cummin", "cumprod", "cumprod_", "dist", "histogram",
    "is_empty", "kthvalue", "logcumsumexp", "median", "mode", "nanmedian", "nansum", "reduce_as",
    "renorm", "renorm_", "searchsorted", "trace",
]  # fmt: skip

Axes = IntArray | None


@also_taking(input="x", dim="axis")
@with_out
def amax(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    return run(reductions.SharedMax(integers(axis), keepdim), x)


@also_taking(input="x", dim="axis")
@with_out
def amin(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    return run(reductions.SharedMin(integers(axis), keepdim), x)


def nansum(x: Tensor, axis: Axes = None, dtype: DTypeLike = None, keepdim: bool = False) -> Tensor:
    return run(
        reductions.NanSum(integers(axis), keepdim, None if dtype is None else numpy_dtype(dtype)), x
    )


def reduce_as(x: Tensor, target: Tensor) -> Tensor:
    return run(reductions.ReduceAs(), x, target)


def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return run(diagonals.Trace(offset, axis1, axis2), x)


def dist(x: Tensor, y: Tensor, p: float = 2.0) -> Tensor:
    return run(norms.Distance(float(p)), x, y)


def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    return run(norms.Renorm(p, axis, max_norm), x)


def renorm_(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    return run.in_place(norms.Renorm(p, axis, max_norm), x)


def is_empty(x: Tensor) -> Tensor:
    return run(creation.IsEmpty(), x)


@with_out
def cumprod(x: Tensor, dim: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return run(scans.CumProd(dim, exclusive, reverse), x)


def cumprod_(x: Tensor, dim: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return run.in_place(scans.CumProd(dim, exclusive, reverse), x)


def logcumsumexp(
    x: Tensor, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    return run(scans.LogCumSumExp(None if flatten else axis, exclusive, reverse), x)


def cummax(x: Tensor, axis: int = -1, dtype: DTypeLike = "int64") -> tuple[Tensor, ...]:
    return tuple(run.outputs(scans.CumMax(axis, numpy_dtype(dtype)), x))


def cummin(x: Tensor, axis: int = -1, dtype: DTypeLike = "int64") -> tuple[Tensor, ...]:
    return tuple(run.outputs(scans.CumMin(axis, numpy_dtype(dtype)), x))


def kthvalue(x: Tensor, k: int = 1, axis: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    return tuple(run.outputs(statistics.KthValue((axis,), keepdim, k), x))


def mode(x: Tensor, axis: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    return tuple(run.outputs(statistics.Mode((axis,), keepdim), x))


def median(
    x: Tensor,
    axis: Axes = (),
    keepdim: bool = True,
    mode: str = "avg",
    *,
    out: Sequence[Tensor] | None = None,
) -> tuple[Tensor, ...]:
    results = run.outputs(statistics.Median(integers(axis), keepdim, mode == "avg"), x)
    return tuple(results if out is None else map(deliver, results, out))


def nanmedian(
    x: Tensor, axis: Axes = (), keepdim: bool = True, mode: str = "avg"
) -> tuple[Tensor, ...]:
    return tuple(run.outputs(statistics.NanMedian(integers(axis), keepdim, mode == "avg"), x))


@with_out
def searchsorted(
    sorted_sequence: Tensor, values: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    return run(statistics.SearchSorted(out_int32, right), sorted_sequence, values)


def histogram(
    input: Tensor,
    weight: Tensor | None,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    density: bool = False,
) -> Tensor:
    return run(statistics.Histogram(bins, min, max, density), input, weight)


def bincount(x: Tensor, weights: Tensor | None, minlength: int | Tensor = 0) -> Tensor:
    return run(statistics.BinCount(int(minlength)), x, weights)
