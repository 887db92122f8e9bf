"""Arithmetic and reductions."""

from collections.abc import Sequence

import numpy as np

from simamp.arithmetic.formats import BFLOAT16, BOOL, FLOAT32, FLOATS
from simamp.framework.arguments import (
    Axes,
    Scalar,
    TensorLike,
    as_dtype,
    deliver,
    integers,
    number,
    second,
    second_in_place,
    with_out,
)
from simamp.framework.checks import expect, expect_type
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Op, Tensor, method, run
from simamp.framework.wrappers import of_one, of_two
from simamp.ops import binary, functions, products, reductions, scans, unary
from simamp.paddle import _C_ops
from simamp.paddle.tensor.manipulation import reshape

# Paddle's module has these too, and programs import them from it.
from simamp.paddle.tensor.ops import *  # noqa: F403

__all__ = [
    "add", "add_", "add_n", "all", "any", "clip", "clip_", "cumsum", "divide", "divide_",
    "floor_divide", "increment", "isfinite", "isinf", "isnan", "log", "log1p", "log2", "log10",
    "logsumexp", "max", "maximum", "min", "minimum", "mm", "mod", "multiply", "neg", "outer", "pow",
    "prod", "remainder", "scale", "scale_", "sign", "subtract", "subtract_", "sum", "tanh",
]  # fmt: skip


log = of_one("log", unary.LOG)
log1p = of_one("log1p", unary.LOG1P)
log2 = of_one("log2", unary.LOG2)
log10 = of_one("log10", unary.LOG10)
sign = of_one("sign", unary.SIGN)
tanh = of_one("tanh", unary.TANH)
isnan = of_one("isnan", unary.IS_NAN, takes_out=False)
isinf = of_one("isinf", unary.IS_INF, takes_out=False)
isfinite = of_one("isfinite", unary.IS_FINITE, takes_out=False)
multiply = of_two("multiply", binary.MULTIPLY)
floor_divide = of_two("floor_divide", binary.FLOOR_DIVIDE, or_number=True)
remainder = mod = of_two("remainder", binary.REMAINDER, or_number=True)
maximum = of_two("maximum", binary.MAXIMUM)
minimum = of_two("minimum", binary.MINIMUM)
all = method(_C_ops.all)
any = method(_C_ops.any)
logsumexp = method(_C_ops.logsumexp)


def _times(y: TensorLike, alpha: float, like: Tensor) -> Tensor:
    return second(y, like) if alpha == 1 else scale(second(y, like), alpha)


@method
@aliased
@with_out
def add(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run(binary.ADD, x, _times(y, alpha, x))


@method
def add_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run.in_place(binary.ADD, x, _times(second_in_place(y, x), alpha, x))


@method
@aliased
@with_out
def subtract(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run(binary.SUBTRACT, x, _times(y, alpha, x))


@method
def subtract_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run.in_place(binary.SUBTRACT, x, _times(second_in_place(y, x), alpha, x))


def _division(rounding_mode: str | None) -> Op:
    ops = {None: binary.DIVIDE, "floor": binary.FLOOR_DIVIDE, "trunc": functions.TRUNC_DIVIDE}
    if rounding_mode not in ops:
        raise ValueError(f"rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}.")
    return ops[rounding_mode]


@method
@aliased
@with_out
def divide(
    x: Tensor, y: Tensor, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    return run(_division(rounding_mode), x, second(y, x))


@method
def divide_(
    x: Tensor, y: Tensor, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    return run.in_place(_division(rounding_mode), x, second_in_place(y, x))


@method
@aliased
@with_out
def pow(x: Tensor, y: Scalar, name: str | None = None) -> Tensor:
    expect_type(int | float | Tensor, y=y)
    return run(binary.POWER, x, y) if isinstance(y, Tensor) else run(unary.Pow(number(y)), x)


@method
def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    return run(binary.AddN(), *([inputs] if isinstance(inputs, Tensor) else inputs))


@method
def scale(
    x: Tensor,
    scale: Scalar = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    scaled = run(unary.Scale(number(scale), bias, bias_after_scale), x)
    return scaled if act is None else getattr(_C_ops, act)(scaled)


@method
def scale_(
    x: Tensor,
    scale: Scalar = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    refuse("Tensor.scale_", act=act)
    return run.in_place(unary.Scale(number(scale), bias, bias_after_scale), x)


@method
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    return run.in_place(unary.Increment(bias=value), x)


@method
def neg(x: Tensor, name: str | None = None) -> Tensor:
    return scale(x, -1.0)


def _clip_op(x: Tensor, low: Scalar | None, high: Scalar | None) -> Op:
    dtype = x._array.dtype
    # A missing bound is a finite one, so it caps an infinity. bfloat16 is given float32's.
    limits = (
        np.iinfo(dtype)
        if dtype not in FLOATS
        else np.finfo(FLOAT32 if dtype == BFLOAT16 else dtype)
    )
    lowest, highest = number(limits.min), number(limits.max)
    return unary.Clip(
        lowest if low is None else number(low), highest if high is None else number(high)
    )


@method
@aliased
@with_out
def clip(
    x: Tensor, min: Scalar | None = None, max: Scalar | None = None, name: str | None = None
) -> Tensor:
    if x._array.dtype not in FLOATS and float in (type(number(min)), type(number(max))):
        return run(_clip_op(x, min, max), as_dtype(x, FLOAT32))
    return run(_clip_op(x, min, max), x)


@method
def clip_(
    x: Tensor, min: Scalar | None = None, max: Scalar | None = None, name: str | None = None
) -> Tensor:
    return run.in_place(_clip_op(x, min, max), x)


@method
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    return run(products.Matmul(), input, mat2)


@method
@aliased
@with_out
def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return reshape(x, [-1, 1]) * reshape(y, [1, -1])


sum = method(_C_ops.sum)


@method
def max(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    return _C_ops.max(x, axis, keepdim)


@method
def min(x: Tensor, axis: Axes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    return _C_ops.min(x, axis, keepdim)


@method
@aliased
def prod(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    dtype: DTypeLike = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    return deliver(run(reductions.Prod(integers(axis), keepdim), as_dtype(x, dtype)), out)


@method
@aliased
@with_out
def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    expect(
        dtype is not None or x._array.dtype != BOOL,
        "(NotFound) The kernel `cumsum` is not registered for bool.",
        RuntimeError,
    )
    x = as_dtype(x, "int64" if dtype is None and x._array.dtype not in FLOATS else dtype)
    return run(scans.CumSum(axis), x)
