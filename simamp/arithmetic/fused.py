"""The fused multiply-add."""

from typing import cast

import numpy as np

from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT64, Array
from simamp.arithmetic.lanes import Operand, Symbolic, evaluate
from simamp.arithmetic.rounding import round_to_odd

_SMALLEST_NORMAL = np.float32(2.0**-126)


def fma(a: Array, b: Array, c: Array) -> Array:
    """``a * b + c`` for float32 operands, rounded once. Special values are as in IEEE 754."""
    return evaluate(multiply_add, a, b, c)


def multiply_add(a: Operand, b: Operand, c: Operand, *, normal: bool = False) -> Array:
    """`fma` as a step of a recipe. `normal` promises a result that is normal or exact."""
    for x in a, b, c:
        if isinstance(x, Symbolic):
            return cast(Array, x.fma(a, b, c))
    # The product is exact in float64, but the sum is rounded twice. That can only go wrong if the
    # first rounding lands halfway between two float32 values.
    total = np.multiply(a, b, dtype=FLOAT64) + c
    result: Array = total.astype(FLOAT32)
    doubtful = total.view(INT64) & 0x1FFF_FFFF == 0x1000_0000
    if not normal:
        doubtful |= (np.abs(result) <= _SMALLEST_NORMAL) & (result != 0)
    if np.count_nonzero(doubtful):
        places = np.flatnonzero(doubtful)
        result[places] = _exactly(*(_at(x, places) for x in (a, b, c)))
    return result


def _at(x: Operand, places: Array) -> Array:
    x = np.asarray(x)
    return (x[places] if x.size > 1 else x.reshape(1)).astype(FLOAT64)


def _exactly(a: Array, b: Array, c: Array) -> Array:
    """Two-sum gives what the addition loses."""
    product = a * b
    total = product + c
    taken = total - product
    lost = np.where(np.isfinite(total), (product - (total - taken)) + (c - taken), 0)
    return round_to_odd(total, lost).astype(FLOAT32)
