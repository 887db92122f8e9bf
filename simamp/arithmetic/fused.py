"""The fused multiply-add."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT32, INT64, Array, bits
from simamp.arithmetic.lanes import Operand, Symbolic, amend, evaluate
from simamp.arithmetic.operands import largest, smallest
from simamp.arithmetic.rounding import round_to_odd

_SMALLEST_NORMAL = np.float32(2.0**-126)
_FEW = 512
# The last 12 of the 24 bits of a significand.
_LOW_HALF = 0xFFF


def fma(a: Array, b: Array, c: Array) -> Array:
    """``a * b + c`` for float32 operands, rounded once. Special values are as in IEEE 754."""
    return evaluate(multiply_add, a, b, c)


def multiply_add(a: Operand, b: Operand, c: Operand, *, normal: bool = False) -> Array:
    """`fma` as a step of a recipe. `normal` promises a result that is normal or exact."""
    for x in a, b, c:
        if isinstance(x, Symbolic):
            return x.fma(a, b, c)
    total = np.add(np.multiply(a, b, dtype=FLOAT64), c, dtype=FLOAT64)
    result: Array = total.astype(FLOAT32)
    doubtful = _is_halfway(total)
    if not normal:
        doubtful |= (np.abs(result) <= _SMALLEST_NORMAL) & (result != 0)
    if np.count_nonzero(doubtful):
        places = np.flatnonzero(doubtful)
        result[places] = _exactly(*(_at(x, places) for x in (a, b, c)))
    return result


def horner(x: Array, coefficients: Sequence[np.float32]) -> Array:
    """A polynomial, from the highest power down, with a `multiply_add` for each."""

    def step_by_step(x: Array) -> Array:
        total = multiply_add(coefficients[0], x, coefficients[1], normal=True)
        for coefficient in coefficients[2:]:
            total = multiply_add(total, x, coefficient, normal=True)
        return total

    if isinstance(x, Symbolic) or x.size > _FEW:
        return step_by_step(x)
    # Here numpy's calls are the cost, so doubtful roundings are looked for once, at the end.
    wide, totals = x.astype(FLOAT64), np.empty((len(coefficients) - 1, x.size))
    result: Any = coefficients[0]
    for total, coefficient in zip(totals, coefficients[1:], strict=True):
        np.add(result * wide, float(coefficient), out=total)
        result = total.astype(FLOAT32)
    doubtful = _is_halfway(totals)
    if np.count_nonzero(doubtful):
        return amend(result, np.logical_or.reduce(doubtful), step_by_step, x)
    return result


def multiply_exactly(a: Array, b: Array) -> bool:
    """Whether float32 holds each product of a value of `a` and one of `b`, so none needs fusing.

    It mostly does for values of a half type, whose sums land on ties all the time.
    """
    if any(np.bitwise_or.reduce(bits(x), None) & _LOW_HALF for x in (a, b)):
        return False
    is_normal = smallest(a) * smallest(b) >= float(_SMALLEST_NORMAL)
    return is_normal and largest(a) * largest(b) < 2.0**128


def _is_halfway(total: Array) -> Array:
    """Between two normal float32 values. Elsewhere it does no harm to round to float64 first."""
    return total.view(INT64).astype(INT32) << 3 == -(1 << 31)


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
