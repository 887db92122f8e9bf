"""The fused multiply-add."""

import numpy as np

from simamp.arithmetic.formats import FLOAT32, FLOAT64, Array, canonical, quietly
from simamp.arithmetic.rounding import round_to_odd


@quietly
def fma(a: Array, b: Array, c: Array) -> Array:
    """``a * b + c`` for float32 operands, rounded once. Special values are as in IEEE 754."""
    # 48 bits, so the product is exact; and two-sum gives what the addition loses.
    product, addend = a.astype(FLOAT64) * b.astype(FLOAT64), c.astype(FLOAT64)
    total = np.asarray(product + addend)
    taken = total - product
    lost = np.where(np.isfinite(total), (product - (total - taken)) + (addend - taken), 0)
    return canonical(np.asarray(round_to_odd(total, lost), FLOAT32))
