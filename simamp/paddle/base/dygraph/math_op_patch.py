"""Tensor's operators and conversions. With a number, each runs the op that Paddle's does."""

from collections.abc import Callable

import numpy as np

from simamp.arithmetic.formats import BOOL, BY_NAME, FLOATS
from simamp.framework.arguments import TensorFunction, TensorLike, as_dtype, number, operand
from simamp.framework.checks import expect_type
from simamp.framework.dtypes import DTypeLike
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import current_machine, current_mode
from simamp.framework.tensor import Op, Tensor, method, run
from simamp.ops import binary, unary
from simamp.paddle.tensor import abs, bitwise_not, cast, matmul, neg
from simamp.strictness import is_strict

__all__: list[str] = []


#: The op that takes the number as an attribute, or None if it must become a tensor.
WithNumber = Callable[[float], Op | None]
_BITWISE = (binary.BITWISE_AND, binary.BITWISE_OR, binary.BITWISE_XOR)


def _operator(
    op: Op, with_number: WithNumber = lambda c: None, *, reflected: bool = False
) -> Callable[[Tensor, TensorLike], Tensor]:
    def operator(self: Tensor, other: TensorLike) -> Tensor:
        if isinstance(other, int | float | complex | np.number | np.bool_):
            other = _as_paddle_reads(other, self, op)
            self = _able_to_meet(self, other, op)
            if (direct := with_number(other)) is not None:
                return run(direct, self)
        elif not isinstance(other, Tensor | np.ndarray | list | tuple):
            return NotImplemented
        elif isinstance(other, list | tuple):
            if is_strict() and op in (binary.EQUAL, binary.NOT_EQUAL):
                return NotImplemented  # Python then compares identities.
            paddle_rejects(TypeError("(InvalidType) A Tensor's operand cannot be a list or tuple."))
        other = operand(other, self)
        return run(op, other, self) if reflected else run(op, self, other)

    return operator


def _as_paddle_reads(value: object, x: Tensor, op: Op) -> float:
    """Of numpy's floats only float64 is a Python float. The others take an integer `x`'s dtype."""
    if isinstance(value, np.bool_):
        paddle_rejects(TypeError("(InvalidType) A Tensor's operand cannot be a numpy.bool."))
    elif op in _BITWISE and type(value) is not int:
        paddle_rejects(ValueError("(InvalidArgument) A bitwise operand must be Tensor or int."))
    is_cut = isinstance(value, np.float16 | np.float32) and x._array.dtype.kind in "iu"
    return int(number(value)) if is_cut else number(value)


def _able_to_meet(x: Tensor, value: float, op: Op) -> Tensor:
    """A number never changes a float tensor's dtype, but it may widen another's."""
    dtype = x._array.dtype
    if dtype in FLOATS:
        return x
    if isinstance(value, float) or op is binary.DIVIDE:
        return cast(x, "float32")
    return cast(x, "int64") if dtype == BOOL and not isinstance(value, bool) else x


def _divided_by(divisor: float) -> Op:
    division = current_machine().device.paddle.backend.scalar_division
    if division == "scale" or not current_mode().has_scalar_kernels:
        with np.errstate(divide="ignore"):
            return unary.Scale(float(np.float32(1) / np.float32(divisor)))
    return unary.DivScale(divisor)


def _raised_to(exponent: float) -> Op | None:
    return unary.Pow(exponent) if current_mode().has_scalar_kernels else None


def _factor(other: TensorLike, x: Tensor) -> Tensor:
    expect_type(Tensor | np.ndarray, other=other)
    return operand(other, x)


_OPERATORS: dict[str, TensorFunction] = {
    "add": _operator(binary.ADD, lambda c: unary.Scale(1, c)),
    "radd": _operator(binary.ADD, lambda c: unary.Scale(1, c)),
    "sub": _operator(binary.SUBTRACT, lambda c: unary.Scale(1, -c)),
    "rsub": _operator(binary.SUBTRACT, lambda c: unary.Scale(-1, c), reflected=True),
    "mul": _operator(binary.MULTIPLY, unary.Scale),
    "rmul": _operator(binary.MULTIPLY, unary.Scale),
    "truediv": _operator(binary.DIVIDE, _divided_by),
    "rtruediv": _operator(binary.DIVIDE, reflected=True),
    "floordiv": _operator(binary.FLOOR_DIVIDE),
    "rfloordiv": _operator(binary.FLOOR_DIVIDE, reflected=True),
    "mod": _operator(binary.REMAINDER),
    "rmod": _operator(binary.REMAINDER, reflected=True),
    "pow": _operator(binary.POWER, _raised_to),
    "rpow": _operator(binary.POWER, reflected=True),
    "eq": _operator(binary.EQUAL),
    "ne": _operator(binary.NOT_EQUAL),
    "lt": _operator(binary.LESS),
    "le": _operator(binary.LESS_EQUAL),
    "gt": _operator(binary.GREATER),
    "ge": _operator(binary.GREATER_EQUAL),
    "and": _operator(binary.BITWISE_AND),
    "or": _operator(binary.BITWISE_OR),
    "xor": _operator(binary.BITWISE_XOR),
    "matmul": lambda self, other: matmul(self, _factor(other, self)),
    "rmatmul": lambda self, other: matmul(_factor(other, self), self),
    "neg": neg,
    "abs": abs,
    "invert": bitwise_not,
}
for _name, _function in _OPERATORS.items():
    setattr(Tensor, f"__{_name}__", _function)


@method
def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    return as_dtype(self, dtype)


def _add_conversion(name: str, dtype: str) -> None:
    setattr(Tensor, name, lambda self: as_dtype(self, dtype))


_AS_IN_C = {
    "half": "float16", "float": "float32", "double": "float64", "byte": "uint8", "char": "int8",
    "short": "int16", "int": "int32", "long": "int64",
}  # fmt: skip
for _name, _dtype in (_AS_IN_C | {name: name for name in BY_NAME}).items():
    _add_conversion(_name, _dtype)
