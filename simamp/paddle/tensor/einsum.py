"""Einstein summation."""

from simamp.framework.c_ops import products
from simamp.framework.tensor import Tensor

__all__ = ["einsum"]


def einsum(equation: str, *operands: Tensor) -> Tensor:
    return products.einsum(operands, equation)[0]
