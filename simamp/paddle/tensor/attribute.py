"""Asking about a tensor."""

from simamp.arithmetic.formats import FLOATS
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import creation

__all__ = ["is_floating_point", "shape"]


def shape(input: Tensor) -> Tensor:
    return run(creation.ShapeOf(), input)


@method
@aliased
def is_floating_point(x: Tensor) -> bool:
    return x._array.dtype in FLOATS
