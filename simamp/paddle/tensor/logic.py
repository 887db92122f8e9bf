"""Comparisons, logic and bitwise ops."""

from simamp.framework.arguments import TensorFunction, deliver, named, second
from simamp.framework.checks import expect_type
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Op, Tensor, method, run
from simamp.framework.wrappers import of_one, of_two
from simamp.ops import binary, unary
from simamp.paddle import _C_ops

__all__ = [
    "allclose", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "equal", "equal_all",
    "greater_equal", "greater_than", "is_tensor", "isclose", "less_equal", "less_than",
    "logical_and", "logical_not", "logical_or", "logical_xor", "not_equal",
]  # fmt: skip


equal = of_two("equal", binary.EQUAL, or_number=True)
not_equal = of_two("not_equal", binary.NOT_EQUAL)
less_than = of_two("less_than", binary.LESS)
less_equal = of_two("less_equal", binary.LESS_EQUAL)
greater_than = of_two("greater_than", binary.GREATER)
greater_equal = of_two("greater_equal", binary.GREATER_EQUAL)
logical_and = of_two("logical_and", binary.LOGICAL_AND)
logical_or = of_two("logical_or", binary.LOGICAL_OR)
logical_xor = of_two("logical_xor", binary.LOGICAL_XOR)
logical_not = of_one("logical_not", unary.LOGICAL_NOT)


def _bitwise(name: str, op: Op) -> TensorFunction:
    def function(
        x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None
    ) -> Tensor:
        return deliver(run(op, x, second(y, x)), out)

    return method(aliased(named(name, function)))


bitwise_and = _bitwise("bitwise_and", binary.BITWISE_AND)
bitwise_or = _bitwise("bitwise_or", binary.BITWISE_OR)
bitwise_xor = _bitwise("bitwise_xor", binary.BITWISE_XOR)


@method
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    return deliver(run(unary.BITWISE_NOT, x), out)


isclose = method(_C_ops.isclose)


@method
def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    return _C_ops.allclose(x, y, rtol, atol, equal_nan)


@method
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    expect_type(Tensor, ValueError, y=y)
    return _C_ops.equal_all(x, y)


@aliased
def is_tensor(x: object) -> bool:
    return isinstance(x, Tensor)
