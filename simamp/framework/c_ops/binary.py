"""Elementwise functions of several tensors."""

from collections.abc import Sequence

from simamp.arithmetic.formats import BOOL, FLOAT64
from simamp.framework.arguments import Scalar, number, with_out
from simamp.framework.c_ops.signatures import binary, in_place, made
from simamp.framework.keyword_aliases import aliased
from simamp.framework.runtime import composition
from simamp.framework.tensor import Tensor, run
from simamp.ops import binary as ops
from simamp.ops.creation import Full
from simamp.ops.reductions import All

__all__ = [
    "add", "add_", "add_n", "allclose", "bitwise_and", "bitwise_and_", "bitwise_or", "bitwise_or_",
    "bitwise_xor", "bitwise_xor_", "divide", "divide_", "elementwise_pow", "equal", "equal_",
    "equal_all", "floor_divide", "floor_divide_", "greater_equal", "greater_equal_", "greater_than",
    "greater_than_", "isclose", "lerp", "lerp_", "less_equal", "less_equal_", "less_than",
    "less_than_", "logical_and", "logical_and_", "logical_or", "logical_or_", "logical_xor",
    "logical_xor_", "masked_fill", "masked_fill_", "maximum", "minimum", "multiply", "multiply_",
    "not_equal", "not_equal_", "remainder", "remainder_", "subtract", "subtract_", "where",
    "where_",
]  # fmt: skip

add = binary("add", ops.ADD)
add_ = in_place("add_", ops.ADD)
subtract = binary("subtract", ops.SUBTRACT)
subtract_ = in_place("subtract_", ops.SUBTRACT)
multiply = aliased(binary("multiply", ops.MULTIPLY))
multiply_ = in_place("multiply_", ops.MULTIPLY)
divide = binary("divide", ops.DIVIDE)
divide_ = in_place("divide_", ops.DIVIDE)
floor_divide = binary("floor_divide", ops.FLOOR_DIVIDE)
floor_divide_ = in_place("floor_divide_", ops.FLOOR_DIVIDE)
remainder = binary("remainder", ops.REMAINDER)
remainder_ = in_place("remainder_", ops.REMAINDER)
equal = binary("equal", ops.EQUAL)
equal_ = in_place("equal_", ops.EQUAL)
not_equal = binary("not_equal", ops.NOT_EQUAL)
not_equal_ = in_place("not_equal_", ops.NOT_EQUAL)
less_than = binary("less_than", ops.LESS)
less_than_ = in_place("less_than_", ops.LESS)
less_equal = binary("less_equal", ops.LESS_EQUAL)
less_equal_ = in_place("less_equal_", ops.LESS_EQUAL)
greater_than = aliased(binary("greater_than", ops.GREATER))
greater_than_ = in_place("greater_than_", ops.GREATER)
greater_equal = binary("greater_equal", ops.GREATER_EQUAL)
greater_equal_ = in_place("greater_equal_", ops.GREATER_EQUAL)
logical_and = aliased(binary("logical_and", ops.LOGICAL_AND))
logical_and_ = in_place("logical_and_", ops.LOGICAL_AND)
logical_or = aliased(binary("logical_or", ops.LOGICAL_OR))
logical_or_ = in_place("logical_or_", ops.LOGICAL_OR)
logical_xor = aliased(binary("logical_xor", ops.LOGICAL_XOR))
logical_xor_ = in_place("logical_xor_", ops.LOGICAL_XOR)
bitwise_and = binary("bitwise_and", ops.BITWISE_AND)
bitwise_and_ = in_place("bitwise_and_", ops.BITWISE_AND)
bitwise_or = binary("bitwise_or", ops.BITWISE_OR)
bitwise_or_ = in_place("bitwise_or_", ops.BITWISE_OR)
bitwise_xor = binary("bitwise_xor", ops.BITWISE_XOR)
bitwise_xor_ = in_place("bitwise_xor_", ops.BITWISE_XOR)
maximum = aliased(binary("maximum", ops.MAXIMUM))
minimum = aliased(binary("minimum", ops.MINIMUM))
elementwise_pow = binary("elementwise_pow", ops.POWER)


def add_n(inputs: Sequence[Tensor]) -> Tensor:
    return run(ops.AddN(), *inputs)


@with_out
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return run(ops.Where(), x, y, condition)


def where_(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Writes into `x`."""
    return run.in_place(ops.Where(), x, y, condition)


def _checked_weight(x: Tensor, weight: Tensor) -> Tensor:
    """Only CUDA's kernel takes a float64 weight with other data, as `paddle.lerp` gives it."""
    if weight._array.dtype == FLOAT64 != x._array.dtype and not x.place.is_gpu_place():
        raise ValueError(
            f"(InvalidArgument) lerp: the inputs are {x._array.dtype} and float64. "
            "Cast them to one dtype."
        )
    return weight


def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return run(ops.Lerp(), x, y, _checked_weight(x, weight))


def lerp_(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return run.in_place(ops.Lerp(), x, y, _checked_weight(x, weight))


def masked_fill(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return run(ops.MaskedFill(), value, x, mask)


def masked_fill_(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return run.into(x, ops.MaskedFill(), value, x, mask)


@aliased
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: Scalar = 1e-05,
    atol: Scalar = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    return run(ops.IsClose(number(rtol), number(atol), equal_nan), x, y)


def allclose(
    x: Tensor, y: Tensor, rtol: Scalar = 1e-05, atol: Scalar = 1e-08, equal_nan: bool = False
) -> Tensor:
    if composition() >= 2:
        return run(ops.AllClose(number(rtol), number(atol), equal_nan), x, y)
    return run(All(), isclose(x, y, rtol, atol, equal_nan))


def equal_all(x: Tensor, y: Tensor) -> Tensor:
    if composition() >= 2:
        return run(ops.EqualAll(), x, y)
    return run(All(), equal(x, y)) if x.shape == y.shape else made(Full((), BOOL, False), x.place)
