"""The inputs of the recordings from an H100 and an H200, rebuilt from their seeds."""

import math

import ml_dtypes
import numpy as np

DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32}


def words(seed, count):
    """SplitMix64, on a counter that starts after `seed << 32`."""
    z = (np.arange(1, count + 1, dtype=np.uint64) + np.uint64(seed << 32)) * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> shift)) * factor
    return z ^ (z >> 31)


def operand(seed, shape, dtype, exponent=0):
    """Bell-shaped values within 3 * 2**exponent of zero, with every bit in use."""
    z = words(seed, math.prod(shape))
    coarse = sum(((z >> shift) & (2**21 - 1)).astype(np.int64) for shift in (0, 21, 42))
    fine = (words(seed + 2**20, z.size) >> 44).astype(np.int64)
    values = np.ldexp((((coarse - 3 * 2**20) << 20) + fine).astype(np.float64), exponent - 40)
    return values.astype(np.float32).astype(DTYPES[dtype]).reshape(shape)


def cancelling(seed, a, a_axis, b, b_axis):
    """Operands whose products cancel in random pairs, so that their sum is all rounding error."""
    a, b = np.moveaxis(a, a_axis, 0).copy(), np.moveaxis(b, b_axis, 0).copy()
    order, half = np.argsort(words(seed, len(a)), kind="stable"), len(a) // 2
    kept, mirrored, odd = np.split(order, [half, 2 * half])
    a[mirrored], b[mirrored], a[odd] = a[kept], -b[kept], 0
    return tuple(
        np.ascontiguousarray(np.moveaxis(x, 0, axis)) for x, axis in ((a, a_axis), (b, b_axis))
    )


def fingerprint_operands(k, dtype):
    """A (4, k), B (k, 4) and a bias. A product of any size repeats their rows and columns."""
    a, b = operand(k, (4, k), dtype, 3), operand(k + 1, (k, 4), dtype, 3)
    return *cancelling(k + 2, a, 1, b, 0), operand(k + 3, (4,), dtype, -10)
