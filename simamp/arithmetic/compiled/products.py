"""The matrix units. The numpy modules of the same models say what each step means.

A block of `_LANES` neighbouring results advances together, which the compiler turns into vector
instructions. Each step length is compiled apart, so that its loop can be unrolled. The
commonest case has a kernel of its own, in `tensor_core.py`.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import float32, float64, int16, int32, int64, uint64

from simamp.arithmetic.compiled.interface import PackedOperands, Span, UnitModel
from simamp.arithmetic.compiled.packing import Stored, stored
from simamp.arithmetic.compiled.tensor_core import moderate_product
from simamp.arithmetic.compiled.tools import (
    bits32,
    bits64,
    float32_from,
    float64_from,
    inlined,
    kernel,
)
from simamp.arithmetic.compiled.vectors import WIDTH
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.threads import in_parallel

# The exponent of zero: so low that no other factor can lift its product to the floor.
_NO_EXPONENT = -1000
_LANES = 32
_MAGNITUDE = 0x7FFF_FFFF
# Rows that share one pass over the other operand, which then stays in the CPU's cache.
_ROWS = 64
_WORK_FOR_A_THREAD = 1 << 21


@kernel
def _extremes(values: Array) -> tuple[int, int]:
    """The bits of the least magnitude that is not zero, and those of the greatest."""
    below, greatest = int32(_MAGNITUDE), int32(0)
    for index in range(values.size):
        magnitude = int32(bits32(values[index]) & _MAGNITUDE)
        below = min(below, int32((magnitude - 1) & _MAGNITUDE))
        greatest = max(greatest, magnitude)
    return int(below) + 1, int(greatest)


def _span(x: Stored, min_exponent: int) -> Span:
    least, greatest = _extremes(x.values.reshape(-1))
    if not greatest:
        return Span(127, _NO_EXPONENT)
    return Span(*(max((word >> 23) - 127, min_exponent) for word in (least, greatest)))


@kernel
def _all_exponents(values: Array, min_exponent: int) -> Array:
    exponents = np.empty(values.size, int16)
    for index in range(values.size):
        exponent = max(_exponent(values[index]), int32(min_exponent))
        exponents[index] = int32(_NO_EXPONENT) if values[index] == 0 else exponent
    return exponents


def _packed(x: Array, lanes: int, step: int, min_exponent: int) -> tuple[Array, Array]:
    """From (group, K, length) to values and exponents as (group, block, K x lane), zero-padded."""
    groups, depth, length = x.shape
    whole, rest = divmod(length, lanes)
    shape = groups, whole + bool(rest), depth + -depth % step, lanes
    values = (np.zeros if rest or depth % step else np.empty)(shape, FLOAT32)
    values[:, :whole, :depth] = (
        x[:, :, : whole * lanes].reshape(groups, depth, whole, lanes).swapaxes(1, 2)
    )
    values[:, whole:, :depth, :rest] = x[:, None, :, whole * lanes :]
    exponents = _all_exponents(values.reshape(-1), min_exponent)
    flat = *shape[:2], shape[2] * lanes
    return values.reshape(flat), exponents.reshape(flat)


def pack_operands(a: Array, b: Array, step: int, min_exponent: int) -> PackedOperands:
    return _Operands(a, b, step, min_exponent)


class _Operands:
    """Both operands, turned about if the result's rows fill the lanes better."""

    def __init__(self, a: Array, b: Array, step: int, min_exponent: int) -> None:
        self._lines = a, b.swapaxes(1, 2)
        self._stored = stored(a), stored(b.swapaxes(1, 2))
        self._step, self._min_exponent = step, min_exponent
        self.spans = _span(self._stored[0], min_exponent), _span(self._stored[1], min_exponent)

    @property
    def are_finite(self) -> bool:
        return all(span.highest < 128 for span in self.spans)

    @property
    def spread(self) -> int:
        return sum(span.highest - span.lowest for span in self.spans)

    def product(self, model: UnitModel, c: Array, fraction_bits: int = 0, floor: int = 0) -> Array:
        if model == "nvidia" and self._step % 2:
            model = "nvidia-wide"
        _, rows, columns = c.shape
        lanes = WIDTH if model == "nvidia" else _LANES
        # Turning transposes the operands too, so it must save much.
        turns = 3 * columns * -(-rows // lanes) < 2 * rows * -(-columns // lanes)
        c, order = (c.swapaxes(1, 2), -1) if turns else (c, 1)
        if model == "nvidia":
            a, b = self._stored[::order]
            result = moderate_product(a, b, c, self._step, self._min_exponent, fraction_bits, floor)
        else:
            left, right = self._lines[::order]
            result = self._in_blocks(model, left, right, c, fraction_bits, floor)
        return result.swapaxes(1, 2) if turns else result

    def _in_blocks(
        self, model: UnitModel, left: Array, right: Array, c: Array, kept: int, floor: int
    ) -> Array:
        a = _packed(left.swapaxes(1, 2), 1, self._step, self._min_exponent)
        b = _packed(right.swapaxes(1, 2), _LANES, self._step, self._min_exponent)
        groups, rows, columns = c.shape
        result = np.zeros((groups, rows, columns + -columns % _LANES), FLOAT32)
        result[:, :, :columns] = c
        run, tasks = _chain(model, self._step), groups * -(-rows // _ROWS)
        arguments = *a, *b, result, kept, floor
        most = result.size * left.shape[2] // _WORK_FOR_A_THREAD
        in_parallel(lambda share, shares: run(*arguments, share, tasks, shares), min(tasks, most))
        return result[:, :, :columns]


@inlined
def _exponent(x: Any) -> Any:
    return int32(((bits32(x) >> 23) & 0xFF) - 127)


@inlined
def _two_to(exponent: Any) -> Any:
    return float64_from(int64(exponent + 1023) << 52)


@inlined
def _cut_to_float32(x: Any) -> Any:
    return float64_from(bits64(x) & (-1 << 29))


@inlined
def _flushed(x: Any) -> Any:
    return float32_from(int32(bits32(x) & -(1 << 31))) if abs(x) < float32(2.0**-126) else x


@inlined
def _two_sum(a: Any, b: Any) -> Any:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@cache
def _chain(model: UnitModel, step: int) -> Any:
    """The kernel for one model and step length."""
    is_wide, is_cdna1, is_cdna2 = (model == name for name in ("nvidia-wide", "cdna1", "cdna2"))

    def chain(
        a: Array,
        ea: Array,
        b: Array,
        eb: Array,
        result: Array,
        kept: int,
        floor: int,
        first: int,
        tasks: int,
        stride: int,
    ) -> None:
        rows, depth = a.shape[1:]
        bands = -(-rows // _ROWS)
        totals, tops = np.empty(_LANES, float32), np.empty(_LANES, int16)
        for task in range(first, tasks, stride):
            group, band = divmod(task, bands)
            for block in range(b.shape[1]):
                y, ey = b[group, block], eb[group, block]
                for row in range(band * _ROWS, min((band + 1) * _ROWS, rows)):
                    x, ex = a[group, row], ea[group, row]
                    for lane in range(_LANES):
                        totals[lane] = result[group, row, uint64(block * _LANES + lane)]
                    for k in range(0, depth, step):
                        if not (is_cdna1 or is_cdna2):
                            for lane in range(_LANES):
                                top = int16(floor)
                                for j in range(step):
                                    top = max(
                                        top,
                                        int16(
                                            ex[uint64(k + j)] + ey[uint64((k + j) * _LANES + lane)]
                                        ),
                                    )
                                tops[lane] = top
                        for lane in range(_LANES):
                            total, at = totals[lane], k * _LANES + lane
                            if is_wide:
                                totals[lane] = _wide_step(
                                    x, y, k, at, step, total, tops[lane], kept
                                )
                            elif is_cdna1:
                                totals[lane] = _cdna1_step(x, y, k, at, step, total)
                            elif is_cdna2:
                                totals[lane] = _cdna2_step(x, y, k, at, total)
                            else:
                                totals[lane] = _cdna3_step(
                                    x, y, k, at, step, total, tops[lane], kept
                                )
                    for lane in range(_LANES):
                        result[group, row, uint64(block * _LANES + lane)] = totals[lane]

    # A cache file each: processes that compile different models at once must not share one.
    chain.__qualname__ = f"chain_{model.replace('-', '_')}_{step}"
    return kernel(chain)


@inlined
def _wide_step(x: Any, y: Any, k: int, at: int, step: int, total: Any, top: Any, kept: int) -> Any:
    own = int32(_NO_EXPONENT) if total == 0 else max(_exponent(total), int32(-126))
    shift = kept - max(int32(top), own)
    scale = _two_to(shift)
    whole = np.trunc(float64(total) * scale)
    for j in range(step):
        whole += np.trunc(float64(x[uint64(k + j)]) * float64(y[uint64(at + j * _LANES)]) * scale)
    return float32(np.trunc(_cut_to_float32(whole * _two_to(-shift)) * 2.0**149) * 2.0**-149 + 0.0)


@inlined
def _cdna1_step(x: Any, y: Any, k: int, at: int, step: int, total: Any) -> Any:
    """For operands whose exact sums fit in two float64 numbers."""
    high, low = float64(total), 0.0
    for j in range(step):
        high, error = _two_sum(
            high, float64(x[uint64(k + j)]) * float64(y[uint64(at + j * _LANES)])
        )
        low += error
    high, low = _two_sum(high, low)
    to_odd = (bits64(high) - ((low < 0) != (high < 0))) | 1
    return float32(high + 0.0 if low == 0 else float64_from(to_odd))


@inlined
def _cdna2_step(x: Any, y: Any, k: int, at: int, total: Any) -> Any:
    """For steps of four, flushing subnormals."""
    p0, p1 = x[uint64(k)] * y[uint64(at)], x[uint64(k + 1)] * y[uint64(at + _LANES)]
    p2, p3 = (
        x[uint64(k + 2)] * y[uint64(at + 2 * _LANES)],
        x[uint64(k + 3)] * y[uint64(at + 3 * _LANES)],
    )
    pairs = _flushed(_flushed(p0) + _flushed(p1)) + _flushed(_flushed(p2) + _flushed(p3))
    return _flushed(total + _flushed(pairs))


@inlined
def _cdna3_step(x: Any, y: Any, k: int, at: int, step: int, total: Any, top: Any, kept: int) -> Any:
    """For moderate magnitudes, where float32 holds every product."""
    scale, products = float32_from(int32((127 + kept - top) << 23)), int32(0)
    for j in range(step):
        products = int32(products + int32(x[uint64(k + j)] * y[uint64(at + j * _LANES)] * scale))
    joint = max(int32(top), _exponent(total))
    dot = np.floor(float64(products) * _two_to(top - joint + 8)) / 256
    joined = (dot + np.floor(float64(total) * _two_to(kept - joint))) * _two_to(joint - kept)
    shift = kept + 7 - max(((bits64(joined) >> 52) & 0x7FF) - 1023, -126)
    return float32(np.floor(joined * _two_to(shift)) * _two_to(-shift))
