"""What a golden file says about one array."""

import math
from functools import lru_cache

import numpy as np
import xxhash

from simamp.arithmetic.formats import (
    BFLOAT16,
    BY_NAME,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    Array,
    DType,
    bits,
)
from simamp.arithmetic.rounding import convert, widen
from simamp.golden.format import Number, Value

_FEW = 4
# Enough significant digits to tell each value of the dtype from its neighbours.
_DIGITS = {FLOAT16: 5, BFLOAT16: 4, FLOAT32: 9, FLOAT64: 17}


@lru_cache(maxsize=4096)
def _type_text(dtype: DType, shape: tuple[int, ...]) -> str:
    return f"{dtype.name}[{','.join(map(str, shape))}]"


def raw_bytes(array: Array) -> Array:
    """In C order. Every machine that simamp runs on is little-endian."""
    return array.ravel().view(np.uint8)


def describe(array: Array, *, with_statistics: bool = True) -> Value:
    text = _type_text(array.dtype, array.shape)
    digest = xxhash.xxh3_64(text.encode())
    digest.update(raw_bytes(array).data)
    value = Value(text, digest.hexdigest())
    if array.size <= _FEW:
        value.values = [
            number(x, _DIGITS.get(array.dtype, 0)) for x in widen(array).ravel().tolist()
        ]
    elif with_statistics and array.dtype in FLOATS:
        _add_statistics(value, array)
    elif with_statistics:
        value.range = array.min().item(), array.max().item()
    return value


def number(x: float, digits: int) -> Number:
    if not isinstance(x, float):
        return x
    return float(f"{x:.{digits}g}") if math.isfinite(x) else str(x)


def _add_statistics(value: Value, array: Array) -> None:
    """From the bit patterns, which is quick in every dtype and orders the two zeros."""
    unsigned = bits(array)
    signed, sign = unsigned.view(f"i{array.itemsize}"), 1 << (8 * array.itemsize - 1)
    top_unsigned, top_signed = int(unsigned.max()), int(signed.max())
    lowest = top_unsigned if top_unsigned >= sign else int(unsigned.min())
    highest = top_signed if top_signed >= 0 else int(unsigned.min())
    low, high = widen(np.array([lowest, highest], unsigned.dtype).view(array.dtype)).tolist()
    if not math.isfinite(high - low):
        wide = widen(array)
        finite = wide[np.isfinite(wide)]
        value.nonfinite = array.size - finite.size
        low, high = (
            (float(finite.min()) + 0.0, float(finite.max()) + 0.0) if finite.size else (low, high)
        )
    value.range = number(low, 4), number(high, 4)
    value.zeros = array.size - int(np.count_nonzero(unsigned << 1))


def listed_values(value: Value) -> Array | None:
    """The values of a small array, as they were. None unless they bear out its digest."""
    if value.values is None or (dtype := BY_NAME.get(value.dtype)) is None:
        return None
    try:
        shape = [int(length) for length in value.shape[1:-1].split(",") if length]
        if dtype in FLOATS:
            array = convert(np.array([float(x) for x in value.values]), dtype).reshape(shape)
        else:
            array = np.array(value.values, dtype).reshape(shape)
    except (ValueError, OverflowError):
        return None
    return array if describe(array, with_statistics=False).digest == value.digest else None


def count_nonfinite(value: Value | None) -> int:
    """As far as the file tells: of an op's large results, it counts only in the first."""
    if value is None:
        return 0
    return sum(isinstance(x, str) for x in value.values) if value.values else value.nonfinite
