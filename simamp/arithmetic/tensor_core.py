"""The matrix product of NVIDIA's tensor cores.

Each entry is a chain of steps along K. A step takes `step` products and the running value:

1. A product is exact. Its exponent is the sum of its factors' exponents, where a subnormal counts
   with the smallest normal exponent of its format, and a zero has none.
2. E is the largest exponent among the products and the running value, but not below a floor.
3. Every term is cut toward zero to a multiple of 2^(E - fraction_bits), and the terms are added.
4. The sum is cut toward zero to float32, or rounded to nearest even to float16.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from simamp.arithmetic.blocks import contiguous, unrepeated
from simamp.arithmetic.compiled.interface import Span, UnitModel
from simamp.arithmetic.formats import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT16,
    INT32,
    INT64,
    MANTISSA_BITS,
    MIN_EXPONENT,
    Array,
    DType,
    bits,
)
from simamp.arithmetic.operands import (
    all_finite,
    compiled_operands,
    in_tile,
    nonfinite_terms,
    stacked_product,
    tiles,
    two_to,
)
from simamp.arithmetic.rounding import round_once, round_to, truncate_to_tf32
from simamp.threads import in_parallel, thread_count

# How many products to hold at a time, so that a step runs in the CPU's cache.
_TILE = 1 << 17
# Threads wait for the interpreter's lock at each numpy call, so they do better with fewer calls.
_TILE_ON_THREADS = 1 << 19
# The exponent of zero: so low that no other factor can lift its product to the floor.
_NO_EXPONENT = -1000
# The floor of E is this less `fraction_bits`: for float32, -132 with 24 bits and -133 with 25.
_FLOOR_WITHOUT_FRACTION = {FLOAT32: -108, FLOAT16: 4}
# With products and `c` up to these exponents, no chain comes near float32's overflow.
_MODERATE_PRODUCT, _MODERATE_START = 60, 90
# Clears the 29 bits that a float64 significand has beyond those of a float32 one.
_FLOAT32_BITS = -1 << 29
_BIAS, _FLOAT32_EXPONENT = 127, 0xFF << 23


def tensor_core_product(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    inputs: Literal["float16", "bfloat16", "tf32"],
    step: int,
    fraction_bits: int,
    accumulator: DType = FLOAT32,
) -> Array:
    """Compute a @ b + c from float32 arrays that hold values of the `inputs` format.

    `c` is first rounded to `accumulator`, which is float32 or float16; the result is held in
    float32. A zero result is +0. Infinities and NaNs act as in an ordinary sum.
    """
    if accumulator not in (FLOAT32, FLOAT16):
        raise ValueError(f"a tensor core accumulates in float32 or float16, not {accumulator}")
    if inputs == "tf32":
        a, b = truncate_to_tf32(a), truncate_to_tf32(b)
    if c is not None:
        c = round_to(c, accumulator)
    min_exponent = MIN_EXPONENT[FLOAT16 if inputs == "float16" else FLOAT32]
    return stacked_product(_Unit(step, fraction_bits, min_exponent, accumulator).product, a, b, c)


class _Factors(NamedTuple):
    """One operand, with K first and then the three axes of the result."""

    values: Array
    exponents: Array


@dataclass(frozen=True)
class _Unit:
    step: int
    fraction_bits: int
    min_input_exponent: int
    accumulator: DType

    def product(self, a: Array, b: Array, c: Array) -> Array:
        if not a.size:
            return c + 0
        packed = self.accumulator == FLOAT32 and compiled_operands(
            a, b, self.step, self.min_input_exponent
        )
        if not (packed.are_finite if packed else all_finite(a, b)):
            # From the step that meets an infinity, finite terms can no longer overflow.
            before_a = self._before_nonfinite(a)
            before_b = self._before_nonfinite(b.swapaxes(-1, -2)).swapaxes(-1, -2)
            return self.product(before_a, before_b, c) + nonfinite_terms(a, b)

        if packed:
            moderate = self._is_moderate(*packed.spans, c)
            model: UnitModel = "nvidia" if moderate else "nvidia-wide"
            return packed.product(model, c, self.fraction_bits, self._floor(moderate))

        # numpy's loops are quick only along the last axis, so the longest goes there.
        order = sorted(range(3), key=lambda axis: c.shape[axis])
        axes = (0, *(axis + 1 for axis in order))
        left = self._factors(a.transpose(2, 0, 1)[:, :, :, None].transpose(axes))
        right = self._factors(b.transpose(1, 0, 2)[:, :, None, :].transpose(axes))
        moderate = self._is_moderate(_span(left.exponents), _span(right.exponents), c)
        chain = self._moderate_chain if moderate else self._chain

        result = np.empty(c.shape, FLOAT32)
        source, target = c.transpose(order), result.transpose(order)
        is_shared = c.size * self.step >= 4 * _TILE_ON_THREADS and thread_count() > 1
        boxes = list(tiles(target.shape, (_TILE_ON_THREADS if is_shared else _TILE) // self.step))

        def work(share: int, shares: int) -> None:
            for tile in boxes[share::shares]:
                target[tile] = chain(_part(left, tile), _part(right, tile), source[tile])

        in_parallel(work, len(boxes) // 2)
        return result

    def _before_nonfinite(self, rows: Array) -> Array:
        """Zero each row from the first step in which it holds an infinity or a NaN."""
        finite = np.isfinite(rows)
        first = finite.argmin(-1, keepdims=True) // self.step * self.step
        return np.where(
            finite.all(-1, keepdims=True) | (np.arange(rows.shape[-1]) < first), rows, 0
        )

    def _factors(self, values: Array) -> _Factors:
        """Zeros fill the last step."""
        values = contiguous(values)
        if missing := -len(values) % self.step:
            values = np.concatenate([values, np.zeros((missing, *values.shape[1:]), FLOAT32)])
        exponents = _exponents(values)
        exponents.clip(self.min_input_exponent, 127, out=exponents)
        exponents += (values == 0) * np.int16(_NO_EXPONENT)
        return _Factors(values, exponents)

    def _is_moderate(self, left: Span, right: Span, c: Array) -> bool:
        """Whether 32-bit lanes, which are much quicker, hold every product, scale and sum."""
        # Two significands multiply to less than 4, so a term has two bits above its fraction.
        fits = self.accumulator == FLOAT32 and self.step * 2 ** (self.fraction_bits + 2) <= 2**31
        # A step that cancels may leave only its last bit, which must not lie below the floor.
        floor, lowest = self._floor(moderate=True), left.lowest + right.lowest - self.fraction_bits
        if not fits or lowest < floor or left.highest + right.highest > _MODERATE_PRODUCT:
            return False
        if not np.count_nonzero(size := np.abs(unrepeated(c))):
            return True
        return bool(((size <= 2.0**_MODERATE_START) & ((size >= 2.0**floor) | (size == 0))).all())

    def _floor(self, moderate: bool) -> int:
        """The least that E can be. In 32-bit lanes, the last bit of a step must be normal."""
        floor = _FLOOR_WITHOUT_FRACTION[self.accumulator] - self.fraction_bits
        return max(floor, MIN_EXPONENT[FLOAT32] + self.fraction_bits) if moderate else floor

    def _moderate_chain(self, left: _Factors, right: _Factors, c: Array) -> Array:
        """`_chain` in 32-bit lanes. A small tile prepares several steps in one call of numpy."""
        total, step = np.array(c, FLOAT32, order="C"), self.step
        length = min(max(_TILE // (step * c.size), 1) * step, len(left.values))
        products, exponents = (np.empty((length, *c.shape), dtype) for dtype in (FLOAT32, INT16))
        # Less the bits of 2^E, this gives those of 2^(fraction_bits - E).
        reflection = np.array((2 * _BIAS + self.fraction_bits) << 23, np.uint32).view(INT32)
        for start in range(0, len(left.values), length):
            ks = slice(start, start + length)
            count = min(length, len(left.values) - start)
            terms = np.multiply(left.values[ks], right.values[ks], out=products[:count])
            sums = np.add(left.exponents[ks], right.exponents[ks], out=exponents[:count])
            tops = sums.reshape(-1, step, *c.shape).max(1, initial=self._floor(moderate=True))
            binades = (tops + _BIAS).astype(INT32) << 23
            for some, top in zip(terms.reshape(-1, step, *c.shape), binades, strict=True):
                np.maximum(top, total.view(INT32) & _FLOAT32_EXPONENT, out=top)
                scale = np.subtract(reflection, top, out=top).view(FLOAT32)
                some *= scale
                total *= scale
                # With the running value, the sum may outgrow 32 bits.
                whole = np.add.reduce(some, 0, INT32).astype(FLOAT64)
                whole += np.trunc(total, out=total)
                whole.view(INT64)[...] &= _FLOAT32_BITS
                np.divide(whole.astype(FLOAT32), scale, out=total)
        return total

    def _chain(self, left: _Factors, right: _Factors, c: Array) -> Array:
        """Run every step for one tile of the result. float64 holds each sum exactly."""
        floor, total = self._floor(moderate=False), c.astype(FLOAT64, order="C")
        for start in range(0, len(left.values), self.step):
            ks = slice(start, start + self.step)
            top = (left.exponents[ks] + right.exponents[ks]).max(0, initial=floor)
            own = _with_subnormals_raised(_exponents(total), MIN_EXPONENT[self.accumulator])
            scale = two_to(self.fraction_bits - np.maximum(top, own))

            products = np.multiply(left.values[ks], right.values[ks], dtype=FLOAT64)
            products *= scale
            total = (np.trunc(total * scale) + np.trunc(products, out=products).sum(0)) / scale
            if self.accumulator == FLOAT16:
                total = round_once(total, FLOAT16).astype(FLOAT64)
            else:
                total.view(INT64)[...] &= _FLOAT32_BITS
                total = _within_float32_range(total)
        return total + 0.0


def _exponents(x: Array) -> Array:
    """The exponent field of float32 or float64 values, less its bias."""
    bias = 1 - MIN_EXPONENT[x.dtype]
    return ((bits(x) >> MANTISSA_BITS[x.dtype]).astype(INT16) & (2 * bias + 1)) - bias


def _with_subnormals_raised(exponents: Array, lowest: int) -> Array:
    """Raise float64 exponents to `lowest`, but leave that of zero, -1023, below every floor."""
    most = 500  # More than any subnormal needs, and far too little for zero.
    return np.maximum(exponents, np.minimum(exponents + most, lowest))


def _within_float32_range(x: Array) -> Array:
    """Cut float64 values to multiples of float32's least, and overflow where float32 does."""
    least, headroom = 2.0**-149, 2.0 ** (1024 - 128)
    return np.trunc(x * (1 / least)) * (least * headroom) * (1 / headroom)


def _span(exponents: Array) -> Span:
    # Zeros are lifted out of the way, which is quicker than a minimum with a mask.
    lowest = (exponents + (exponents < _NO_EXPONENT // 2) * np.int16(-2 * _NO_EXPONENT)).min(
        initial=127
    )
    return Span(int(lowest), int(exponents.max(initial=_NO_EXPONENT)))


def _part(factors: _Factors, tile: tuple[slice, ...]) -> _Factors:
    return _Factors(in_tile(factors.values, tile), in_tile(factors.exponents, tile))
