"""The exact matrix product, rounded once.

A float64 product from BLAS, with a bound on its error in any order of summation, decides nearly
every entry. The rest are summed exactly.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from simamp.arithmetic.blocks import map_blocks
from simamp.arithmetic.formats import FLOAT32, FLOAT64, Array, DType, bits
from simamp.arithmetic.operands import all_finite, finite_part, nonfinite_terms, stacked_product
from simamp.arithmetic.rounding import round_once, round_to_odd

# Summing one entry by itself costs about as much as this many entries of a BLAS product.
_BLAS_ADVANTAGE = 128
# How many terms to sum exactly at a time.
_BLOCK = 1 << 15


def exact_product(
    a: Array, b: Array, c: Array | None = None, *, accumulator: DType = FLOAT32
) -> Array:
    """Round the exact a @ b + c to `accumulator`, and hold it in float32.

    An exact zero is +0. Infinities and NaNs act as in an ordinary sum. float64 operands get a plain
    float64 product instead, whose last bits depend on the machine.
    """
    if a.dtype == FLOAT64:
        return stacked_product(lambda a, b, c: a @ b + c, a, b, c)
    return stacked_product(partial(_product, accumulator=accumulator), a, b, c)


def _product(a: Array, b: Array, c: Array, accumulator: DType) -> Array:
    if not all_finite(a, b, c):
        wild = nonfinite_terms(a, b) + np.where(np.isfinite(c), 0, c)
        tame = _product(finite_part(a), finite_part(b), finite_part(c), accumulator)
        return np.where(wild == 0, tame, wild)

    # Products of float32 values are exact in float64, and far from its overflow and underflow.
    a, b = a.astype(FLOAT64), b.astype(FLOAT64)
    estimate = a @ b
    estimate += c + np.float32(0)  # No term is then -0, so neither is a zero sum.
    bracket = partial(_bracket, estimate, depth=a.shape[-1], accumulator=accumulator)

    row_norms = np.sqrt(np.einsum("gmk,gmk->gm", a, a))
    column_norms = np.sqrt(np.einsum("gkn,gkn->gn", b, b))
    result, doubtful = bracket(row_norms[:, :, None] * column_norms[:, None, :])
    if doubtful.size * _BLAS_ADVANTAGE > result.size:
        # Norms overrate sparse and badly scaled operands.
        result, doubtful = bracket(np.abs(a) @ np.abs(b))
    if doubtful.size:
        result.put(doubtful, round_once(_exact_entries(a, b, c, doubtful), accumulator))
    return result


def _bracket(estimate: Array, mass: Array, depth: int, accumulator: DType) -> tuple[Array, Array]:
    """Round `estimate`, and list the flat indices where its error could change the outcome.

    `mass` bounds the sum of the products' magnitudes.
    """

    def rounded_or_nan(estimate: Array, mass: Array) -> Array:
        # The sum errs by at most depth * 2^-53 * mass. Adding c, and then adding the error itself,
        # each round once more. The slack covers the rounding in `mass` and in this bound.
        error = mass * (depth * (1 + depth * 2.0**-50) / 4)
        error += np.abs(estimate)
        error *= 2.0**-51 * (1 + 2.0**-10)
        low = round_once(estimate - error, accumulator)
        high = round_once(estimate + error, accumulator)
        low[bits(low) != bits(high)] = np.nan
        return low

    result = map_blocks(rounded_or_nan, FLOAT32, estimate, mass)
    return result, np.flatnonzero(np.isnan(result))


def _exact_entries(a: Array, b: Array, c: Array, entries: Array) -> Array:
    """Give the entries of a @ b + c at some flat indices, rounded to odd."""
    group, row, column = np.unravel_index(entries, c.shape)
    addend = c[group, row, column]
    depth = a.shape[-1]

    affordable = entries.size * _BLAS_ADVANTAGE // c.size
    if affordable and depth > 4:
        # Many entries: split the operands into pieces so short that BLAS multiplies them exactly.
        width = (53 - depth.bit_length()) // 2
        pieces_a, pieces_b = list(_pieces(a, -1, width)), list(_pieces(b, -2, width))
        if len(pieces_a) * len(pieces_b) <= min(affordable, depth):
            parts = [(left @ right).take(entries) for left in pieces_a for right in pieces_b]
            return np.concatenate(
                [
                    _exact_sum(np.stack([addend[block], *(part[block] for part in parts)]))
                    for block in _blocks(entries.size, len(parts))
                ]
            )

    sums = []
    for block in _blocks(entries.size, depth):
        products = a[group[block], row[block], :] * b[group[block], :, column[block]]
        sums.append(_exact_sum(np.column_stack([addend[block], products]).T))
    return np.concatenate(sums)


def _blocks(count: int, terms_each: int) -> Iterator[slice]:
    size = max(1, _BLOCK // (terms_each + 1))
    return (slice(start, start + size) for start in range(0, count, size))


def _pieces(x: Array, axis: int, width: int) -> Iterator[Array]:
    """Split `x` into addends that, along `axis`, are integers up to 2^width times one unit."""
    while (largest := np.abs(x).max(axis, keepdims=True)).any():
        piece = _nearest_multiple(x, np.ldexp(1.0, np.frexp(largest)[1] - width))
        yield piece
        x = x - piece


def _exact_sum(terms: Array) -> Array:
    """Sum over the first axis, and round to odd. Overwrites `terms`."""
    # Write the sum in a large base, highest digit first. A digit is too short to round.
    width = 51 - len(terms).bit_length()
    unit = np.ldexp(1.0, np.frexp(np.abs(terms).max(0))[1])
    digits = []
    while terms.any():
        unit = unit * 2.0**-width
        leading = _nearest_multiple(terms, unit)
        terms -= leading
        digits.append((leading.sum(0), unit))

    # Once carried, digits do not overlap, so the lower ones cannot cancel the higher ones' bits.
    total = carry = np.zeros_like(unit)
    for digit, unit in reversed(digits):
        digit += carry
        carry = _nearest_multiple(digit, unit * 2.0**width)
        total = _add_to_odd(digit - carry, total)
    return _add_to_odd(carry, total)


def _nearest_multiple(x: Array, unit: Array) -> Array:
    """Round to a multiple of `unit`, a power of two above 2^-51 * |x|. A zero result is +0."""
    anchor = unit * (1.5 * 2.0**52)
    return (x + anchor) - anchor


def _add_to_odd(high: Array, low: Array) -> Array:
    """Add and round to odd, where `high` is zero or the larger in magnitude."""
    nearest = high + low
    return round_to_odd(nearest, low - (nearest - high))
