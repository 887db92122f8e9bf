"""Casts to and from the half types, each in one pass."""

from typing import Any

import numpy as np
from numpy import float32, int32

from simamp.arithmetic.compiled.tools import bits32, float32_from, inlined, kernel
from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32, Array, bits


@inlined
def _half_bits(x: Any) -> Any:
    """As `rounding._float16_bits`, which explains the anchor."""
    magnitude = min(int32(bits32(x) & 0x7FFF_FFFF), int32(0x4780_0000))
    anchor = int32(max(int32(magnitude & 0x7F80_0000), int32(0x3880_0000)) + (13 << 23))
    total = bits32(float32_from(magnitude) + float32_from(anchor))
    pattern = (total + (anchor >> 13) - (126 << 10)) | ((bits32(x) >> 16) & 0x8000)
    return np.uint16(0x7E00) if x != x else np.uint16(pattern)


@inlined
def _half_value(pattern: Any) -> Any:
    magnitude = int32(pattern & 0x7FFF)
    normal = int32((magnitude << 13) + (112 << 23))
    subnormal = bits32(float32(magnitude) * float32(2.0**-24))
    wide = subnormal if magnitude < 0x400 else normal if magnitude < 0x7C00 else int32(0x7F80_0000)
    return float32_from(
        int32(0x7FC0_0000) if magnitude > 0x7C00 else int32(wide | ((pattern & 0x8000) << 16))
    )


@kernel
def _narrow(source: Array, target: Array) -> None:
    for index in range(source.size):
        target[index] = _half_bits(source[index])


@kernel
def _widen(source: Array, target: Array) -> None:
    for index in range(source.size):
        target[index] = _half_value(source[index])


@kernel
def _narrow_bfloat16(source: Array, target: Array) -> None:
    for index in range(source.size):
        x = source[index]
        word = bits32(x)
        target[index] = 0x7FFF if x != x else (word + 0x7FFF + ((word >> 16) & 1)) >> 16


def narrow_to_bfloat16(x: Array) -> Array:
    result = np.empty(x.shape, np.uint16)
    _narrow_bfloat16(x.ravel(), result.reshape(-1))
    return result.view(BFLOAT16)


def narrow_to_float16(x: Array) -> Array:
    result = np.empty(x.shape, np.uint16)
    _narrow(x.ravel(), result.reshape(-1))
    return result.view(FLOAT16)


def widen_float16(x: Array) -> Array:
    result = np.empty(x.shape, FLOAT32)
    _widen(bits(x).ravel(), result.reshape(-1))
    return result
