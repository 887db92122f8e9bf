"""Einstein summation."""

from simamp.framework.c_ops import products
from simamp.framework.c_ops.layout import unsqueeze
from simamp.framework.runtime import composition
from simamp.framework.tensor import Tensor

__all__ = ["einsum"]


def einsum(equation: str, *operands: Tensor) -> Tensor:
    terms = equation.replace(" ", "").partition("->")[0].split(",")
    if composition() >= 2 and len(terms) == len(operands):
        operands = _aligned(terms, operands)
    return products.einsum(operands, equation)[0]


def _aligned(terms: list[str], operands: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Give each ellipsis as many axes as the longest has. Paddle issues the op even for none."""
    hidden = [x.ndim - len(term.replace(".", "")) for term, x in zip(terms, operands, strict=True)]
    return tuple(
        unsqueeze(x, [term.index(".") + k for k in range(max(hidden) - n)]) if "..." in term else x
        for term, x, n in zip(terms, operands, hidden, strict=True)
    )
