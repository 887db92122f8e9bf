"""Arithmetic that a kernel writes in its tensor's own type, and not in float32."""

import numpy as np

from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT64, Array
from simamp.arithmetic.promotion import promoting
from simamp.arithmetic.rounding import round_once
from simamp.device import Arithmetic


def stored(on: Arithmetic, attribute: float) -> Array:
    """A Python number in the tensor's type."""
    return on.round(on.constant(attribute))


def multiply_add(on: Arithmetic, a: Array, b: Array, c: Array) -> Array:
    """``a * b + c`` on values of the tensor's type. nvcc fuses it, except in bfloat16."""
    if on.dtype == BFLOAT16:
        return on.round(on.round(a * b) + c)
    if on.dtype == FLOAT16:
        # float64 loses a bit of this only where the product is far too small to make a tie.
        return promoting(round_once(np.asarray(a.astype(FLOAT64) * b + c), FLOAT16))
    return on.fma(a, b, c)
