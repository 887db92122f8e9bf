"""The dtypes that tensors can hold, and their bit patterns."""

import math
from collections.abc import Callable, Mapping
from functools import wraps
from types import MappingProxyType
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

from simamp.arithmetic.promotion import IS_NUMPY_1, Arguments, Result, on_plain_arrays
from simamp.errors import InputError

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]

FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT8: DType = np.dtype(np.uint8)

HALVES = frozenset({FLOAT16, BFLOAT16})
FLOATS = HALVES | {FLOAT32, FLOAT64}
BY_NAME: Mapping[str, DType] = MappingProxyType(
    {
        dtype.name: dtype
        for dtype in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64, BOOL, INT8, INT16, INT32, INT64, UINT8)
    }
)
#: numpy works a dtype's `name` out anew each time, which is slow beside a small op.
NAMES: Mapping[DType, str] = MappingProxyType({dtype: name for name, dtype in BY_NAME.items()})

# Bits after the binary point, and the exponent of the smallest normal number.
MANTISSA_BITS: Mapping[DType, int] = MappingProxyType(
    {FLOAT16: 10, BFLOAT16: 7, FLOAT32: 23, FLOAT64: 52}
)
MIN_EXPONENT: Mapping[DType, int] = MappingProxyType(
    {FLOAT16: -14, BFLOAT16: -126, FLOAT32: -126, FLOAT64: -1022}
)

#: The largest finite number, and the smallest above zero.
LIMITS: Mapping[DType, tuple[float, float]] = MappingProxyType(
    {
        dtype: (
            math.ldexp(2 - 2.0**-digits, 1 - MIN_EXPONENT[dtype]),
            math.ldexp(1, MIN_EXPONENT[dtype] - digits),
        )
        for dtype, digits in MANTISSA_BITS.items()
    }
)

_NAN_BITS = {FLOAT16: 0x7E00, BFLOAT16: 0x7FFF, FLOAT32: 0x7FC00000, FLOAT64: 0x7FF8 << 48}
_INFINITY_BITS = {FLOAT16: 0x7C00, BFLOAT16: 0x7F80}
_LARGE = 1 << 15
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def quietly(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Overflow and NaN are results here, not accidents to warn about."""
    if not IS_NUMPY_1:
        return np.errstate(all="ignore")(function)

    # There an errstate holds the state to go back to, so nested calls and threads cannot share one.
    @wraps(function)
    def quiet(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return on_plain_arrays(quiet)


def bits(x: Array) -> Array:
    """View `x` as unsigned integers of the same width."""
    return np.asarray(x).view(_UNSIGNED[x.dtype.itemsize])


@on_plain_arrays
def canonical(x: Array) -> Array:
    """Give every NaN its dtype's one pattern. Return `x` itself if it holds none.

    CPUs disagree about the sign and payload of the NaNs that they make.
    """
    if x.dtype not in FLOATS:
        return x
    if x.dtype == FLOAT32 and x.size > _LARGE and x.flags.c_contiguous and not _holds_nan(x):
        return x
    # numpy's own test is not vectorized for 16-bit floats.
    nan = (bits(x) & 0x7FFF) > _INFINITY_BITS[x.dtype] if x.dtype in HALVES else np.isnan(x)
    if not np.count_nonzero(nan):
        return x
    pattern = bits(x).copy(order="K")
    pattern[nan] = _NAN_BITS[x.dtype]
    return pattern.view(x.dtype)


@quietly
def _holds_nan(x: Array) -> bool:
    """A minimum passes NaN on, and unlike `np.isnan` it writes no array."""
    return math.isnan(x.min())


@quietly
def ulp_distance(a: Array, b: Array) -> Array:
    """Count the steps between two floats of one dtype, elementwise, as float64.

    The two zeros are 0 apart, and so are two NaNs. A NaN is infinitely far from a number.
    """
    rank_a, rank_b = _rank(a), _rank(b)
    steps = np.maximum(rank_a, rank_b) - np.minimum(rank_a, rank_b)
    nan_a, nan_b = np.isnan(a), np.isnan(b)
    return np.where(nan_a | nan_b, np.where(nan_a == nan_b, 0.0, np.inf), steps)


def _rank(x: Array) -> Array:
    """Number the values of a float dtype in rising order."""
    sign = np.uint64(1 << (8 * x.dtype.itemsize - 1))
    pattern = bits(x).astype(np.uint64)
    magnitude = pattern & ~sign
    return np.where(pattern & sign, sign - magnitude, sign + magnitude)


@quietly
def require_subnormals() -> None:
    """Refuse to go on if the CPU has been told to flush subnormal inputs or results to zero."""
    # Built from bits and compared as bits, since flushing would also fool a comparison of floats.
    smallest = np.ones(1, np.uint32).view(FLOAT32)
    if bits(smallest + smallest)[0] != 2:
        raise InputError(
            "this process flushes subnormal numbers to zero, so simamp cannot compute the right "
            "bits. Remove the call that turned flushing on, such as "
            "torch.set_flush_denormal(True), or the import of a library built with -ffast-math."
        )
