"""The matrix products of AMD's matrix cores, after the models of Xie et al. (MMA-Sim).

Each entry is a chain of steps along K, with a float32 running value. A short last step is filled
with zeros.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from simamp.arithmetic.exact_product import exact_product
from simamp.arithmetic.formats import FLOAT32, FLOAT64, INT32, Array
from simamp.arithmetic.operands import (
    all_finite,
    compiled_operands,
    largest,
    smallest,
    stacked_product,
    tiles,
    two_to,
)
from simamp.arithmetic.rounding import flush_subnormals, round_to_odd

# How many products to hold at a time, so that a step runs in the CPU's cache.
_TILE = 1 << 16
_NO_EXPONENT = -500
# Below that of any moderate product, and high enough for float32 to hold a step's scale.
_MODERATE_FLOOR = -90
#: From one step's factors, with K first, and the running value, to the next running value.
_Step = Callable[[Array, Array, Array], Array]


def exact_steps_product(a: Array, b: Array, c: Array | None, *, step: int) -> Array:
    """CDNA 1: each step's products and the running value are added exactly, and rounded once."""

    def chain(a: Array, b: Array, total: Array) -> Array:
        packed = not total.any() and compiled_operands(a, b, step, -126)
        # A product has 22 bits, and two float64 numbers hold 106, less a few for carries.
        room = 106 - 22 - 4 - (a.shape[-1] * step).bit_length()
        if packed and packed.are_finite and packed.spread <= room:
            result = packed.product("cdna1", total)
            if all_finite(result):
                return result
        for start in range(0, a.shape[-1], step):
            total = _exact_step(a[:, :, start : start + step], b[:, start : start + step], total)
        return total

    return stacked_product(chain, a, b, c)


def _exact_step(a: Array, b: Array, total: Array) -> Array:
    # A factor has 11 bits at most, so float64 sums the products exactly unless they lie far apart.
    spread = largest(a) / smallest(a) * largest(b) / smallest(b) * a.shape[-1]
    if not spread <= 2.0 ** (53 - 2 * 11) or not all_finite(total):
        return exact_product(a, b, total)
    dot, wide = a.astype(FLOAT64) @ b.astype(FLOAT64), total.astype(FLOAT64) + 0.0
    nearest = dot + wide
    inexact = np.nonzero((nearest - wide != dot) | (nearest - dot != wide))
    if inexact[0].size:
        dot, wide, sums = dot[inexact], wide[inexact], nearest[inexact]
        excess = np.where(np.abs(dot) < np.abs(wide), dot - (sums - wide), wide - (sums - dot))
        nearest[inexact] = round_to_odd(sums, excess)
    return nearest.astype(FLOAT32)


def pairwise_product(a: Array, b: Array, c: Array | None, *, step: int, flushes: bool) -> Array:
    """CDNA 2: float32 products are added as a tree, and then to the running value."""

    def one_step(flushes: bool, left: Array, right: Array, total: Array) -> Array:
        settle = flush_subnormals if flushes else np.asarray
        terms = settle(left * right)
        while len(terms) > 1:
            terms = settle(terms[::2] + terms[1::2])
        return settle(total + terms[0])

    def chain(a: Array, b: Array, c: Array) -> Array:
        if flushes and step == 4 and (packed := compiled_operands(a, b, step, -126)):
            return packed.product("cdna2", c)
        # Sums of multiples of 2^-126 are never subnormal.
        can_underflow = smallest(a) * smallest(b) < 2.0**-100 or smallest(c) < 2.0**-100
        return _chained(partial(one_step, flushes and can_underflow), step, a, b, c)

    return stacked_product(chain, a, b, c)


def aligned_product(
    a: Array, b: Array, c: Array | None, *, step: int, fraction_bits: int, min_exponent: int
) -> Array:
    """CDNA 3: products are aligned and cut toward zero, and the running value joins afterwards.

    Joining rounds down: the products' sum to 8 more bits than the running value, and the total to
    7 more, before it is rounded to nearest.
    """

    def one_step(moderate: bool, left: Array, right: Array, total: Array) -> Array:
        top = (_exponents(left, min_exponent) + _exponents(right, min_exponent)).max(0)
        scale = two_to(
            fraction_bits - np.maximum(top, _MODERATE_FLOOR if moderate else _NO_EXPONENT)
        )
        if moderate:
            products = left * right
            products *= scale.astype(FLOAT32)
            dot = products.astype(INT32).sum(0, dtype=INT32) / scale
        else:
            products = left.astype(FLOAT64) * right.astype(FLOAT64)
            products = np.where(np.abs(products) >= 2.0**128, products * np.inf, products)
            dot = np.trunc(products * scale).sum(0, initial=0.0) / scale
        scale = two_to(fraction_bits - np.maximum(top, np.maximum(_exponents(total, -126), -126)))
        joined = (np.floor(dot * scale * 256) / 256 + np.floor(total * scale)) / scale
        scale = two_to(fraction_bits + 7 - np.maximum(np.frexp(joined)[1] - 1, -126))
        return (np.floor(joined * scale) / scale).astype(FLOAT32)

    def chain(a: Array, b: Array, c: Array) -> Array:
        fits = step << (fraction_bits + 2) <= 2**31
        moderate = (
            fits and smallest(a) * smallest(b) >= 2.0**-60 and largest(a) * largest(b) <= 2.0**60
        )
        if moderate and not c.any() and (packed := compiled_operands(a, b, step, min_exponent)):
            return packed.product("cdna3", c + 0, fraction_bits, _MODERATE_FLOOR)
        return _chained(partial(one_step, moderate), step, a, b, c)

    return stacked_product(chain, a, b, c)


def _chained(one_step: _Step, step: int, a: Array, b: Array, c: Array) -> Array:
    missing = ((0, -a.shape[-1] % step), (0, 0), (0, 0))
    left, right = np.pad(a.transpose(2, 0, 1), missing), np.pad(b.transpose(1, 0, 2), missing)
    result = np.empty(c.shape, FLOAT32)
    for groups, rows, columns in tiles(c.shape, _TILE // step):
        total = c[groups, rows, columns]
        for start in range(0, len(left), step):
            ks = slice(start, start + step)
            total = one_step(left[ks, groups, rows, None], right[ks, groups, None, columns], total)
        result[groups, rows, columns] = total
    return result


def _exponents(x: Array, lowest: int) -> Array:
    exponents = np.maximum(np.frexp(x)[1] - 1, lowest)
    return np.where(x == 0, _NO_EXPONENT, exponents).astype(np.int16)
