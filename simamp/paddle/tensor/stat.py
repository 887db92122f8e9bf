"""Statistics."""

from simamp.arithmetic.formats import FLOAT16, FLOAT32
from simamp.framework.arguments import Axes, as_dtype, integers, operand, with_out
from simamp.framework.checks import expect
from simamp.framework.dtypes import DTypeLike
from simamp.framework.graph.builder import as_written
from simamp.framework.keyword_aliases import aliased
from simamp.framework.runtime import composition, is_static, warn
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import creation, reductions
from simamp.paddle import _C_ops
from simamp.paddle.base import core
from simamp.paddle.base.framework import in_dynamic_or_pir_mode
from simamp.paddle.tensor.creation import zeros_like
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
    correction = float(correction if unbiased is None else unbiased)
    if _has_own_kernels():
        return _C_ops.var(x, axis, keepdim, unbiased, correction)
    wide = FLOAT32 if x._array.dtype == FLOAT16 else None
    squares = _C_ops.pow(_C_ops.subtract(x, mean(x, axis, True)), 2)
    total = _C_ops.sum(squares, axis, wide, keepdim)
    freedom = _freedom if composition() >= 2 else _first_freedom
    return as_dtype(_C_ops.divide(total, freedom(x, total, correction)), x.dtype)


def _has_own_kernels() -> bool:
    return composition() >= 2 and core.is_compiled_with_cuda() and in_dynamic_or_pir_mode()


def _freedom(x: Tensor, total: Tensor, correction: float) -> Tensor:
    """Paddle counts with ops, so AMP and the statistics see them."""
    many, few = (_C_ops.cast(numel(each), "int64") for each in (x, total))
    count = as_dtype(many / few, total.dtype)
    if correction:
        count = count - correction
        count = _C_ops.maximum(count, zeros_like(count))
        if not is_static() and _C_ops.any(count <= 0):
            warn("Degrees of freedom is <= 0.", stacklevel=3)
    return count


def _first_freedom(x: Tensor, total: Tensor, correction: float) -> Tensor:
    """A constant or, if the shape is dynamic, something that the program computes."""
    if -1 not in x.shape:
        return operand(max(x.size // (total.size or 1) - correction, 0), total)
    with as_written():
        count = as_dtype(_C_ops.floor_divide(numel(x), numel(total)), FLOAT32)
        return as_dtype(_C_ops.scale(count, 1, -correction), total.dtype)


@method
def std(
    x: Tensor,
    axis: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    if _has_own_kernels():
        return _C_ops.std(x, integers(axis), keepdim, unbiased, float(unbiased is None or unbiased))
    return sqrt(var(x, axis, unbiased, keepdim))
