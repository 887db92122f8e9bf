"""Elementwise arithmetic, comparisons and logic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.formats import FLOATS
from simamp.framework.arguments import TensorFunction, deliver, named, number, with_out
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Op, Tensor, method, run
from simamp.ops import activations, binary, reductions, unary
from simamp.paddle.tensor.creation import full, to_tensor

__all__ = [
    "abs", "add", "add_n", "allclose", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "ceil", "clip", "cos", "divide", "eq", "equal", "equal_all", "erf", "exp", "expm1", "floor",
    "floor_divide", "greater_equal", "greater_than", "increment", "isclose", "isfinite", "isinf",
    "isnan", "less_equal", "less_than", "log", "log1p", "log2", "log10", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod", "multiply", "neg",
    "not_equal", "pow", "reciprocal", "remainder", "round", "rsqrt", "scale", "sigmoid", "sign",
    "sin", "sqrt", "square", "subtract", "tanh",
]  # fmt: skip

_NEVER_IN_PLACE = ("erf", "expm1", "isfinite", "isinf", "isnan", "maximum", "minimum", "sign")


def _of_one(name: str, op: Op, *, takes_out: bool = True) -> TensorFunction:
    """The function and method `name`, and the in-place method `name_`."""

    def function(x: Tensor, name: str | None = None) -> Tensor:
        return run(op, x)

    def in_place(x: Tensor, name: str | None = None) -> Tensor:
        return run.in_place(op, x)

    if name not in _NEVER_IN_PLACE:
        method(named(f"{name}_", in_place))
    return method(with_out(named(name, function)) if takes_out else named(name, function))


def _of_two(name: str, op: Op) -> TensorFunction:
    def function(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
        return run(op, x, operand(y, x))

    def in_place(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
        return run.in_place(op, x, operand(y, x))

    if name not in _NEVER_IN_PLACE:
        method(named(f"{name}_", in_place))
    return method(with_out(named(name, function)))


def operand(value: Any, like: Tensor) -> Tensor:
    """A tensor for the other side of a binary op. A number takes the dtype of `like`."""
    if isinstance(value, Tensor):
        return value
    if np.isscalar(value):
        return full([], value, like.dtype, device=like.place)
    return to_tensor(value, place=like.place)


abs = _of_one("abs", unary.ABS)
ceil = _of_one("ceil", unary.CEIL)
cos = _of_one("cos", unary.COS)
erf = _of_one("erf", unary.ERF, takes_out=False)
exp = _of_one("exp", unary.EXP)
expm1 = _of_one("expm1", unary.EXPM1)
floor = _of_one("floor", unary.FLOOR)
log = _of_one("log", unary.LOG)
log1p = _of_one("log1p", unary.LOG1P)
log2 = _of_one("log2", unary.LOG2)
log10 = _of_one("log10", unary.LOG10)
reciprocal = _of_one("reciprocal", unary.RECIPROCAL, takes_out=False)
rsqrt = _of_one("rsqrt", unary.RSQRT)
sigmoid = _of_one("sigmoid", activations.SIGMOID)
sign = _of_one("sign", unary.SIGN)
sin = _of_one("sin", unary.SIN)
sqrt = _of_one("sqrt", unary.SQRT)
square = _of_one("square", unary.SQUARE, takes_out=False)
tanh = _of_one("tanh", unary.TANH)
isnan = _of_one("isnan", unary.IS_NAN, takes_out=False)
isinf = _of_one("isinf", unary.IS_INF, takes_out=False)
isfinite = _of_one("isfinite", unary.IS_FINITE, takes_out=False)
logical_not = _of_one("logical_not", unary.LOGICAL_NOT)

multiply = _of_two("multiply", binary.MULTIPLY)
floor_divide = _of_two("floor_divide", binary.FLOOR_DIVIDE)
remainder = mod = _of_two("remainder", binary.REMAINDER)
maximum = _of_two("maximum", binary.MAXIMUM)
minimum = _of_two("minimum", binary.MINIMUM)
equal = eq = _of_two("equal", binary.EQUAL)
not_equal = _of_two("not_equal", binary.NOT_EQUAL)
less_than = _of_two("less_than", binary.LESS)
less_equal = _of_two("less_equal", binary.LESS_EQUAL)
greater_than = _of_two("greater_than", binary.GREATER)
greater_equal = _of_two("greater_equal", binary.GREATER_EQUAL)
logical_and = _of_two("logical_and", binary.LOGICAL_AND)
logical_or = _of_two("logical_or", binary.LOGICAL_OR)
logical_xor = _of_two("logical_xor", binary.LOGICAL_XOR)


def _bitwise(name: str, op: Op) -> TensorFunction:
    def function(
        x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None
    ) -> Tensor:
        return deliver(run(op, x, operand(y, x)), out)

    return method(named(name, function))


bitwise_and = _bitwise("bitwise_and", binary.BITWISE_AND)
bitwise_or = _bitwise("bitwise_or", binary.BITWISE_OR)
bitwise_xor = _bitwise("bitwise_xor", binary.BITWISE_XOR)


@method
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    return deliver(run(unary.BITWISE_NOT, x), out)


def _times(y: Any, alpha: float, like: Tensor) -> Tensor:
    return operand(y, like) if alpha == 1 else scale(operand(y, like), alpha)


@method
@with_out
def add(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run(binary.ADD, x, _times(y, alpha, x))


@method
def add_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run.in_place(binary.ADD, x, _times(y, alpha, x))


@method
@with_out
def subtract(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run(binary.SUBTRACT, x, _times(y, alpha, x))


@method
def subtract_(x: Tensor, y: Tensor, name: str | None = None, *, alpha: float = 1) -> Tensor:
    return run.in_place(binary.SUBTRACT, x, _times(y, alpha, x))


@method
@with_out
def divide(
    x: Tensor, y: Tensor, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    if rounding_mode == "floor":
        return floor_divide(x, y)
    refuse("divide", rounding_mode=rounding_mode)
    return run(binary.DIVIDE, x, operand(y, x))


@method
def divide_(
    x: Tensor, y: Tensor, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    refuse("Tensor.divide_", rounding_mode=rounding_mode)
    return run.in_place(binary.DIVIDE, x, operand(y, x))


@method
@with_out
def pow(x: Tensor, y: Any, name: str | None = None) -> Tensor:
    return run(binary.POWER, x, y) if isinstance(y, Tensor) else run(unary.Pow(number(y)), x)


@method
def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    return run(binary.AddN(), *([inputs] if isinstance(inputs, Tensor) else inputs))


@method
def scale(
    x: Tensor,
    scale: Any = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    refuse("scale", act=act)
    return run(unary.Scale(number(scale), bias, bias_after_scale), x)


@method
def scale_(
    x: Tensor,
    scale: Any = 1.0,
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


@method
@with_out
def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    refuse("round", decimals=decimals or None)
    return run(unary.ROUND, x)


def _clip_op(x: Tensor, low: Any, high: Any) -> Op:
    dtype = x._array.dtype
    lowest, highest = (
        (-math.inf, math.inf) if dtype in FLOATS else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return unary.Clip(
        lowest if low is None else number(low), highest if high is None else number(high)
    )


@method
@with_out
def clip(x: Tensor, min: Any = None, max: Any = None, name: str | None = None) -> Tensor:
    return run(_clip_op(x, min, max), x)


@method
def clip_(x: Tensor, min: Any = None, max: Any = None, name: str | None = None) -> Tensor:
    return run.in_place(_clip_op(x, min, max), x)


@method
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    return run(binary.IsClose(rtol, atol, equal_nan), x, y)


@method
def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    return run(reductions.All(), isclose(x, y, rtol, atol, equal_nan))


@method
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return run(reductions.All(), equal(x, y)) if x.shape == y.shape else full([], False)
