"""Elementwise functions of one tensor."""

from simamp.framework.arguments import Scalar, number, with_out
from simamp.framework.c_ops.signatures import in_place, unary
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, run
from simamp.ops import unary as ops

__all__ = [
    "abs", "abs_", "acos", "acos_", "bitwise_not", "bitwise_not_", "ceil", "ceil_", "clip", "clip_",
    "cos", "cos_", "div_scale", "erf", "erf_", "exp", "exp_", "expm1", "expm1_", "floor", "floor_",
    "increment", "increment_", "isfinite", "isinf", "isnan", "log", "log1p", "log1p_", "log2",
    "log2_", "log10", "log10_", "log_", "logical_not", "logical_not_", "pow", "pow_", "reciprocal",
    "reciprocal_", "round", "round_", "rsqrt", "rsqrt_", "scale", "scale_", "sign", "sin", "sin_",
    "sqrt", "sqrt_", "square", "square_", "tanh", "tanh_", "trunc", "trunc_",
]  # fmt: skip

abs = aliased(unary("abs", ops.ABS))
abs_ = in_place("abs_", ops.ABS)
ceil = aliased(unary("ceil", ops.CEIL))
ceil_ = in_place("ceil_", ops.CEIL)
trunc = unary("trunc", ops.TRUNC)
trunc_ = in_place("trunc_", ops.TRUNC)
cos = aliased(unary("cos", ops.COS))
cos_ = in_place("cos_", ops.COS)
acos = aliased(unary("acos", ops.ACOS))
acos_ = in_place("acos_", ops.ACOS)
erf = unary("erf", ops.ERF)
erf_ = in_place("erf_", ops.ERF)
exp = aliased(unary("exp", ops.EXP))
exp_ = in_place("exp_", ops.EXP)
expm1 = aliased(unary("expm1", ops.EXPM1))
expm1_ = in_place("expm1_", ops.EXPM1)
floor = aliased(unary("floor", ops.FLOOR))
floor_ = in_place("floor_", ops.FLOOR)
log = aliased(unary("log", ops.LOG))
log_ = in_place("log_", ops.LOG)
log10 = aliased(unary("log10", ops.LOG10))
log10_ = in_place("log10_", ops.LOG10)
log1p = aliased(unary("log1p", ops.LOG1P))
log1p_ = in_place("log1p_", ops.LOG1P)
log2 = aliased(unary("log2", ops.LOG2))
log2_ = in_place("log2_", ops.LOG2)
reciprocal = unary("reciprocal", ops.RECIPROCAL)
reciprocal_ = in_place("reciprocal_", ops.RECIPROCAL)
rsqrt = aliased(unary("rsqrt", ops.RSQRT))
rsqrt_ = in_place("rsqrt_", ops.RSQRT)
sin = aliased(unary("sin", ops.SIN))
sin_ = in_place("sin_", ops.SIN)
sqrt = aliased(unary("sqrt", ops.SQRT))
sqrt_ = in_place("sqrt_", ops.SQRT)
square = unary("square", ops.SQUARE)
square_ = in_place("square_", ops.SQUARE)
tanh = aliased(unary("tanh", ops.TANH))
tanh_ = in_place("tanh_", ops.TANH)
logical_not = aliased(unary("logical_not", ops.LOGICAL_NOT))
logical_not_ = in_place("logical_not_", ops.LOGICAL_NOT)
bitwise_not = unary("bitwise_not", ops.BITWISE_NOT)
bitwise_not_ = in_place("bitwise_not_", ops.BITWISE_NOT)
sign = aliased(unary("sign", ops.SIGN))
isnan = aliased(unary("isnan", ops.IS_NAN))
isinf = aliased(unary("isinf", ops.IS_INF))
isfinite = aliased(unary("isfinite", ops.IS_FINITE))


@aliased
@with_out
def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    return run(ops.Round(decimals), x)


def round_(x: Tensor, decimals: int = 0) -> Tensor:
    return run.in_place(ops.Round(decimals), x)


def scale(
    x: Tensor, scale: Scalar = 1.0, bias: Scalar = 0.0, bias_after_scale: bool = True
) -> Tensor:
    return run(ops.Scale(number(scale), number(bias), bias_after_scale), x)


def scale_(
    x: Tensor, scale: Scalar = 1.0, bias: Scalar = 0.0, bias_after_scale: bool = True
) -> Tensor:
    return run.in_place(ops.Scale(number(scale), number(bias), bias_after_scale), x)


def div_scale(x: Tensor, scale: Scalar = 1.0) -> Tensor:
    return run(ops.DivScale(number(scale)), x)


def increment(x: Tensor, value: float = 1.0) -> Tensor:
    return run(ops.Increment(bias=value), x)


def increment_(x: Tensor, value: float = 1.0) -> Tensor:
    return run.in_place(ops.Increment(bias=value), x)


@with_out
def pow(x: Tensor, y: Scalar = 1.0) -> Tensor:
    return run(ops.Pow(number(y)), x)


def pow_(x: Tensor, y: Scalar = 1.0) -> Tensor:
    return run.in_place(ops.Pow(number(y)), x)


@with_out
def clip(x: Tensor, min: Scalar, max: Scalar) -> Tensor:
    return run(ops.Clip(number(min), number(max)), x)


def clip_(x: Tensor, min: Scalar, max: Scalar) -> Tensor:
    return run.in_place(ops.Clip(number(min), number(max)), x)
