"""Conversions between dtypes. Rounding is to nearest even, unless a name says otherwise."""

from functools import cache

import numpy as np

from simamp.arithmetic.blocks import map_blocks
from simamp.arithmetic.compiled import compiled_kernels
from simamp.arithmetic.formats import (
    BFLOAT16,
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    HALVES,
    INT64,
    MANTISSA_BITS,
    MIN_EXPONENT,
    Array,
    DType,
    bits,
    canonical,
    quietly,
)
from simamp.arithmetic.promotion import on_plain_arrays

# Below this size numpy's float16 cast, even at its slowest, beats a dozen calls into numpy.
_FEW = 512
_MANY = 1 << 20

_FLOAT32_EXPONENT = 0x7F80_0000
_FLOAT64_EXPONENT = 0x7FF << 52
_TF32_KEPT = np.uint32(0xFFFF_E000)
_TF32_HALF_STEP = np.uint32(0x1000)


@on_plain_arrays
def widen(x: Array) -> Array:
    """Turn float16 and bfloat16 into float32, exactly. Leave other dtypes as they are."""
    if x.dtype == FLOAT16:
        if x.size > _FEW and (compiled := compiled_kernels(x.size > _MANY)):
            return compiled.widen_float16(x)
        # numpy's cast branches on zeros and subnormals, of which gradients are full.
        return np.asarray(_float16_values().take(bits(x), mode="wrap"))
    if x.dtype == BFLOAT16:
        return np.asarray(x, FLOAT32)
    return x


@cache
@quietly
def _float16_values() -> Array:
    return canonical(np.arange(1 << 16, dtype=np.uint16).view(FLOAT16).astype(FLOAT32))


@quietly
def narrow(x: Array, dtype: DType) -> Array:
    """Round float32 to float16 or bfloat16. Subnormals are kept, and overflow gives infinity."""
    if dtype == FLOAT16 and x.size > _FEW:
        if compiled := compiled_kernels(x.size > _MANY):
            return compiled.narrow_to_float16(x)
        return map_blocks(_float16_bits, np.dtype(np.uint16), x).view(FLOAT16)
    has_twin = (x.dtype, dtype) == (FLOAT32, BFLOAT16) and x.size > _FEW
    if has_twin and (compiled := compiled_kernels(x.size > _MANY)):
        return compiled.narrow_to_bfloat16(x)
    # From float32, and only from it, every release of numpy and ml_dtypes rounds once.
    result = np.asarray(x, dtype)
    return canonical(result) if np.count_nonzero(np.isnan(x)) else result


def _float16_bits(x: Array) -> Array:
    """Round without branches: numpy's cast takes twenty times as long on a subnormal result."""
    magnitude = np.abs(x)
    magnitude.clip(np.float32(0), np.float32(2**16), out=magnitude)
    # Next to `anchor`, float32 values lie as far apart as float16 values do next to `magnitude`.
    # So adding the two rounds, and leaves the float16 significand in the low bits of the sum.
    anchor = (bits(magnitude) & _FLOAT32_EXPONENT).view(FLOAT32)
    anchor.clip(np.float32(2**-14), np.float32(2**16), out=anchor)
    anchor *= 2.0**13
    magnitude += anchor
    pattern, exponent = bits(magnitude), bits(anchor)
    exponent >>= 13
    pattern += exponent
    pattern -= (127 - 14 + 13) << 10  # the lowest anchor stands for an exponent field of 0
    pattern |= (bits(x) >> 16) & 0x8000
    result = pattern.astype(np.uint16)
    np.putmask(result, np.isnan(x), 0x7E00)
    return result


@on_plain_arrays
def round_to(x: Array, dtype: DType) -> Array:
    """Round float32 to a half type, but keep it in float32. Other dtypes change nothing."""
    if dtype not in HALVES:
        return x
    rounded = widen(narrow(x, dtype))
    return rounded if dtype == FLOAT16 else canonical(rounded)


@quietly
def round_once(x: Array, dtype: DType) -> Array:
    """Round float64 straight to float32 or a half type, and hold the result in float32."""
    if dtype not in HALVES:
        return np.asarray(x, FLOAT32)
    binade = (bits(x) & np.uint64(_FLOAT64_EXPONENT)).view(FLOAT64)
    binade = binade.clip(2.0 ** MIN_EXPONENT[dtype], 2.0**128)
    # Next to `anchor`, float64 values lie as far apart as those of `dtype` do next to `x`.
    anchor = binade * (1.5 * 2.0 ** (MANTISSA_BITS[FLOAT64] - MANTISSA_BITS[dtype]))
    rounded = np.asarray(np.copysign((x + anchor) - anchor, x), FLOAT32)
    if dtype == FLOAT16:
        # Exact, except that 2^16 and above overflow.
        rounded *= np.float32(2.0**112)
        rounded *= np.float32(2.0**-112)
    return rounded


def round_to_odd(nearest: Array, excess: Array) -> Array:
    """Of the float64 values around `nearest + excess`, pick the odd one, unless `excess` is 0.

    The last bit then records that something was lost, so that a later rounding to a narrower type
    gives what rounding the exact value would.
    """
    inexact = excess != 0
    toward_zero = nearest.view(INT64) - (inexact & (np.signbit(excess) != np.signbit(nearest)))
    return (toward_zero | inexact).view(FLOAT64)


@quietly
def convert(x: Array, dtype: DType) -> Array:
    """Cast as Paddle does. Return `x` itself if it already has that dtype.

    float64 and integers reach a half type through float32, so they may round twice. A float becomes
    an integer by truncation, saturating, and NaN gives 0. An integer that does not fit wraps.
    """
    if x.dtype == dtype:
        return x
    x = widen(x)
    if dtype in HALVES:
        return narrow(np.asarray(x, FLOAT32), dtype)
    if dtype in FLOATS:
        return canonical(np.asarray(x, dtype))
    if dtype == BOOL:
        return np.asarray(x != 0)
    if x.dtype in FLOATS:
        return _saturate(x, dtype)
    return np.asarray(x).astype(dtype)


def _saturate(x: Array, dtype: DType) -> Array:
    limits = np.iinfo(dtype)
    # Zero or powers of two, so exact in either float type, which `limits.max` is not.
    lowest, too_high = float(limits.min), float(limits.max + 1)
    result = np.where(x < too_high, np.maximum(x, lowest), 0).astype(dtype)
    result[x >= too_high] = limits.max
    return result


@quietly
def truncate(x: Array, dtype: DType) -> Array:
    """Cut float32 toward zero to float16 or bfloat16. Only an infinity gives an infinity."""
    nearest = narrow(x, dtype)
    return np.asarray(bits(nearest) - (np.abs(widen(nearest)) > np.abs(x))).view(dtype)


def flush_subnormals(x: Array, dtype: DType = FLOAT32) -> Array:
    """Make zeros, of the same sign, of the wide values that are subnormal in `dtype`."""
    return np.where(np.abs(x) < 2.0 ** MIN_EXPONENT[dtype], np.copysign(x.dtype.type(0), x), x)


def round_to_tf32(x: Array) -> Array:
    """Round float32 to 10 mantissa bits, ties away from zero."""
    # The canonical NaN has room for the carry, and is unchanged by it.
    return np.asarray((bits(canonical(x)) + _TF32_HALF_STEP) & _TF32_KEPT).view(FLOAT32)


def round_to_even_tf32(x: Array) -> Array:
    """Round float32 to 10 mantissa bits, ties to even."""
    words = bits(canonical(x))
    return np.asarray((words + 0xFFF + ((words >> 13) & 1)) & _TF32_KEPT).view(FLOAT32)


def truncate_to_tf32(x: Array) -> Array:
    """Drop the low 13 bits of float32, as a tensor core does.

    A NaN whose payload lies wholly in those bits becomes an infinity.
    """
    return canonical(np.asarray(bits(x) & _TF32_KEPT).view(FLOAT32))
