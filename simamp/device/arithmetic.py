"""A device's arithmetic as a kernel sees it."""

from typing import Literal, NamedTuple

import numpy as np

from simamp.arithmetic.formats import (
    BY_NAME,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    HALVES,
    Array,
    DType,
)
from simamp.arithmetic.rounding import convert, round_to, truncate, widen
from simamp.arithmetic.sums import tree_sum
from simamp.device.device import Device
from simamp.device.products import compute_product
from simamp.device.schema import Variants


class Arithmetic(NamedTuple):
    """What a kernel of one dtype computes with. Half-precision values travel as float32."""

    device: Device
    dtype: DType

    @property
    def variants(self) -> Variants:
        return self.device.paddle.variants

    def round(self, x: Array) -> Array:
        """One rounding to the kernel's dtype."""
        return round_to(x, self.dtype) if self.dtype in HALVES else x

    def constant(self, value: float) -> Array:
        """A Python number in the precision that the kernel computes in."""
        return convert(np.asarray(value), FLOAT32 if self.dtype in HALVES else self.dtype)

    def sum(self, x: Array, axes: tuple[int, ...], *, keepdims: bool = False) -> Array:
        accumulator = BY_NAME[self.device.hardware.sums.accumulator]
        return tree_sum(widen(x), axes, keepdims=keepdims, accumulator=accumulator)

    def product(self, kind: Literal["matmul", "conv"], a: Array, b: Array) -> Array:
        """``a @ b`` in the compute type that Paddle picks, before the final rounding."""
        if self.dtype == FLOAT64 or self.dtype not in FLOATS:
            return np.matmul(a, b)
        batched = kind == "matmul" and self.dtype == FLOAT16 and min(a.ndim, b.ndim) > 2
        accumulator = BY_NAME[self.variants.batched_float16_accumulator] if batched else FLOAT32
        return compute_product(self.device, kind, self.dtype, a, b, None, accumulator)

    def cast(self, x: Array, dtype: DType) -> Array:
        functions = self.device.hardware.functions
        rounding = functions.float16_casts if dtype == FLOAT16 else functions.bfloat16_casts
        if rounding == "truncate" and dtype in HALVES:
            return truncate(convert(x, FLOAT32), dtype)
        return convert(x, dtype)
