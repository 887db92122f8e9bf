"""Casts to and from float16, and Adam's update, each in one pass."""

from typing import Any

import numpy as np
from numpy import float32, int32

from simamp.arithmetic.compiled.tools import bits32, float32_from, inlined, kernel
from simamp.arithmetic.formats import FLOAT16, FLOAT32, Array, bits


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


def narrow_to_float16(x: Array) -> Array:
    result = np.empty(x.shape, np.uint16)
    _narrow(x.ravel(), result.reshape(-1))
    return result.view(FLOAT16)


def widen_float16(x: Array) -> Array:
    result = np.empty(x.shape, FLOAT32)
    _widen(bits(x).ravel(), result.reshape(-1))
    return result


@kernel
def _adam(
    p: Array, g: Array, m: Array, v: Array, constants: Array, results: tuple[Array, ...]
) -> None:
    keep, beta1, beta2, correction, epsilon, rate = constants
    new_p, new_m, new_v = results
    for i in range(p.size):
        first = beta1 * m[i] + (float32(1) - beta1) * g[i]
        second = beta2 * v[i] + (float32(1) - beta2) * g[i] * g[i]
        new_p[i] = p[i] * keep + (first / (np.sqrt(second) / correction + epsilon)) * rate
        new_m[i], new_v[i] = first, second


def adam(p: Array, g: Array, m: Array, v: Array, constants: tuple[Any, ...]) -> tuple[Array, ...]:
    results = tuple(np.empty(p.size, FLOAT32) for _ in range(3))
    _adam(p.ravel(), g.ravel(), m.ravel(), v.ravel(), np.array(constants, FLOAT32), results)
    return tuple(result.reshape(p.shape) for result in results)
