"""The twin of `arithmetic.tensor_core`, for moderate magnitudes and steps of even length.

Nearly every half-precision product comes here, so its step is written in LLVM's own vectors, and
operands are packed a panel at a time, in the CPU's cache.
"""

# mypy: allow-untyped-calls

from functools import cache, reduce
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32, int16, int32, uint64

from simamp.arithmetic.blocks import unrepeated
from simamp.arithmetic.compiled.packing import Stored, aligned_zeros, copy_panel, pack
from simamp.arithmetic.compiled.tools import bits32, inlined, kernel
from simamp.arithmetic.compiled.vectors import UINT32, WIDTH, Lanes
from simamp.arithmetic.formats import FLOAT32, INT32, Array
from simamp.threads import in_parallel

_SIGN, _EXPONENT = -1 << 31, 0xFF << 23
# A band of rows and a stretch of K that stay in the CPU's cache.
_BAND, _STRETCH = 128, 256
_WORK_FOR_A_THREAD = 1 << 23
_PAIRS = ir.VectorType(ir.IntType(16), 2 * WIDTH)


def moderate_product(
    a: Stored, b: Stored, c: Array, step: int, min_exponent: int, kept: int, floor: int
) -> Array:
    """The lines of `a` are the rows of `c`, and those of `b` its columns, which fill the lanes.

    K is not 0. A zero result is +0.
    """
    groups, rows, _ = c.shape
    resumes = bool(unrepeated(c).any())
    result = np.array(c, FLOAT32, order="C") if resumes else np.empty(c.shape, FLOAT32)
    depth, tasks = a.values.shape[1] // rows, groups * -(-rows // _BAND)
    run, arguments = _bands(step), (*a, *b, result, resumes, depth, min_exponent, kept, floor)
    most = result.size * depth // _WORK_FOR_A_THREAD
    in_parallel(lambda share, shares: run(*arguments, share, tasks, shares), min(tasks, most))
    return result


@cache
def _bands(step: int) -> Any:
    """Each step length is compiled apart, so that its loop is unrolled."""
    stretch = max(_STRETCH // step, 1) * step

    def bands(
        a: Array,
        a_across: int,
        a_along: int,
        b: Array,
        b_across: int,
        b_along: int,
        result: Array,
        resumes: bool,
        depth: int,
        min_exponent: int,
        kept: int,
        floor: int,
        first: int,
        tasks: int,
        stride: int,
    ) -> None:
        _, rows, columns = result.shape
        # Rows that lie a power of two apart would evict one another from the cache.
        pitch = min(depth + -depth % step, stretch) + WIDTH
        left = aligned_zeros(min(rows, _BAND) * pitch)
        binades, right = np.empty(left.size, int16), aligned_zeros(pitch * WIDTH)
        totals, units, sums = aligned_zeros(3 * _BAND * WIDTH).reshape(3, -1)
        for task in range(first, tasks, stride):
            group, band = divmod(task, -(-rows // _BAND))
            x, y, top = a[group], b[group], band * _BAND
            height = min(_BAND, rows - top)
            target = result[group, top : top + height]
            for k in range(0, depth, stretch):
                length = min(stretch, depth - k)
                at = top * a_across + k * a_along
                copy_panel(left, 0, pitch, x, at, a_across, a_along, height, length)
                _fill_last_step(left, pitch, height, length, step)
                _find_binades(left[: height * pitch], binades, min_exponent)
                for column in range(0, columns, WIDTH):
                    at, lanes = column * b_across + k * b_along, min(WIDTH, columns - column)
                    pack(right, WIDTH, y, at, b_across, b_along, lanes, length)
                    if k or resumes:
                        _take_totals(totals, target, column, lanes)
                    else:
                        totals[: height * WIDTH] = 0
                    for j in range(0, length, step):
                        sizes = j, height, pitch, min_exponent, kept, floor
                        _advance(step, (left, binades, right, totals, units, sums), sizes)
                    _put_totals(totals, target, column, lanes)

    # A cache file each: processes that compile different steps at once must not share one.
    bands.__qualname__ = f"bands_{step}"
    return kernel(bands)


@inlined
def _find_binades(values: Array, binades: Array, min_exponent: int) -> None:
    """Each exponent where bfloat16 has it, with no bias, since the other factor brings one.

    Zero gets the lowest int16, which no other factor can lift above 0.
    """
    for index in range(values.size):
        exponent = max(int32(((bits32(values[index]) >> 23) & 0xFF) - 127), int32(min_exponent))
        binades[index] = int32(_SIGN >> 16) if values[index] == 0 else int32(exponent << 7)


@inlined
def _fill_last_step(left: Any, pitch: int, rows: int, depth: int, step: int) -> None:
    """With zeros, whatever the other panel still holds there."""
    for row in range(rows):
        for k in range(depth, depth + -depth % step):
            left[uint64(row * pitch + k)] = 0


@inlined
def _take_totals(totals: Any, result: Any, column: int, lanes: int) -> None:
    for row in range(len(result)):
        for lane in range(WIDTH):
            is_used = lane < lanes
            totals[uint64(row * WIDTH + lane)] = (
                result[row, uint64(column + lane)] if is_used else float32(0)
            )


@inlined
def _put_totals(totals: Any, result: Any, column: int, lanes: int) -> None:
    for row in range(len(result)):
        for lane in range(WIDTH):
            if lane < lanes:
                result[row, uint64(column + lane)] = totals[uint64(row * WIDTH + lane)]


def _type_advance(_: Any, step: Any, panels: Any, sizes: Any) -> Any:
    """One step for every row of a band. The right factors stay in registers meanwhile.

    It takes three short loops, since a CPU cannot overlap the rows of one long loop.
    """
    terms = range(step.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, binades, right, totals, units, sums = (
            context.make_array(kind)(context, builder, panel).data
            for kind, panel in zip(panels, cgutils.unpack_tuple(builder, arguments[1]), strict=True)
        )
        k, rows, pitch, *settings = cgutils.unpack_tuple(builder, arguments[2])
        lowest, kept, floor = (
            Lanes.spread(builder, builder.trunc(x, ir.IntType(32)), INT32) for x in settings
        )

        def ahead(pointer: Any, *factors: Any) -> Any:
            index = reduce(builder.mul, (k.type(x) if isinstance(x, int) else x for x in factors))
            return builder.gep(pointer, [index])

        def word(panel: Any, row: Any, j: int) -> Any:
            pointer = ahead(ahead(ahead(panel, row.index, pitch), k), j)
            value = builder.load(builder.bitcast(pointer, ir.IntType(32).as_pointer()), align=2)
            return Lanes.spread(builder, value, INT32)

        def load(panel: Any, row: Any) -> Any:
            return Lanes.load(builder, ahead(panel, row.index, WIDTH))

        def store(lanes: Any, panel: Any, row: Any) -> None:
            lanes.store(ahead(panel, row.index, WIDTH))

        ys = [Lanes.load(builder, ahead(ahead(right, k, WIDTH), j, WIDTH)) for j in terms]
        y_pairs = [_paired_binades(ys[j], ys[j + 1], lowest) for j in terms[::2]]
        with cgutils.for_range(builder, rows) as row:
            top = _largest_product([word(binades, row, j) for j in terms[::2]], y_pairs)
            store(_unit(top, load(totals, row), floor, kept), units, row)
        with cgutils.for_range(builder, rows) as row:
            scale = _inverse(load(units, row))
            products = (word(left, row, j).view(FLOAT32) * ys[j] for j in terms)
            store(reduce(np.add, ((x * scale).astype(INT32) for x in products)), sums, row)
        with cgutils.for_range(builder, rows) as row:
            total = _joined(load(totals, row), load(sums, row).view(INT32), load(units, row))
            store(total, totals, row)

    return numba.void(step, panels, sizes), generate


_advance: Any = intrinsic(prefer_literal=True)(_type_advance)


def _paired_binades(first: Any, second: Any, lowest: Any) -> Any:
    """Two to a lane, as two int16 lie in memory, so that one instruction serves two products."""
    low, high = (
        np.where(x != 0, np.fmax(_binade(x), _two_to(lowest)), _SIGN) for x in (first, second)
    )
    return ((low >> 16) & 0xFFFF) | high


def _largest_product(left: list[Lanes], right: list[Lanes]) -> Any:
    """The bits of the largest power of two that a product counts as, but for the low 16."""
    builder = left[0].builder
    kind = ir.FunctionType(_PAIRS, [_PAIRS] * 2)
    add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sadd.sat.v{2 * WIDTH}i16")
    sums = (
        builder.call(add, [builder.bitcast(lanes.value, _PAIRS) for lanes in factors])
        for factors in zip(left, right, strict=True)
    )
    largest = reduce(lambda x, y: builder.select(builder.icmp_signed(">", x, y), x, y), sums)
    pair: Any = Lanes(builder, builder.bitcast(largest, left[0].value.type), INT32)
    return np.fmax(pair, pair << 16)


def _unit(top: Any, total: Any, floor: Any, kept: Any) -> Any:
    """The power of two to whose multiples a step cuts its terms."""
    largest = np.fmax(top, np.fmax(_binade(total), _two_to(floor)))
    return ((largest & _EXPONENT) - (kept << 23)).view(FLOAT32)


def _joined(total: Any, products: Any, unit: Any) -> Any:
    """The running value and a sum of products in `unit`s, cut toward zero to float32."""
    own = (total * _inverse(unit)).astype(INT32)
    # The sum may overflow, but its magnitude fits in 32 bits. Terms that agree tell its sign.
    wrapped = products + own
    sign = (products & own) | (wrapped & (products | own))
    size = np.where(sign < 0, 0 - wrapped, wrapped).view(UINT32)
    # Without the first bit that float32 lacks, rounding to nearest goes down.
    cut = (size & ~(size >> 24)).astype(FLOAT32)
    return cut * (unit.view(INT32) | (sign & _SIGN)).view(FLOAT32)


def _binade(x: Any) -> Any:
    return x.view(INT32) & _EXPONENT


def _two_to(exponent: Any) -> Any:
    return (exponent + 127) << 23


def _inverse(power_of_two: Any) -> Any:
    return ((254 << 23) - power_of_two.view(INT32)).view(FLOAT32)
