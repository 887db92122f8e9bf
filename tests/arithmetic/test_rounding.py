import math
from fractions import Fraction

import numpy as np
import pytest

from simamp.arithmetic import extrema, rounding
from simamp.arithmetic.formats import BFLOAT16, FLOAT16, INT32, bits, canonical, ulp_distance
from simamp.arithmetic.random import Stream
from simamp.arithmetic.sums import tree_sum
from tests.arithmetic import twins
from tests.support import assert_same_bits

HALVES = pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=str)


def around_every_midpoint(dtype):
    values = rounding.widen(np.arange(1 << 15, dtype=np.uint16).view(dtype))
    values = values[np.isfinite(values)]
    steps = np.diff(values, append=values[-1:]) + np.append(
        np.zeros(values.size - 1), values[-1] - values[-2]
    )
    middles = (values + steps / 2).astype(np.float32)
    near = [values, middles, np.nextafter(middles, 0), np.nextafter(middles, np.inf)]
    return np.concatenate([*near, *(-x for x in near)])


@HALVES
def test_narrowing_near_every_midpoint(kernels, dtype):
    x = np.append(around_every_midpoint(dtype), np.float32([np.inf, -np.inf, np.nan, 3.4e38]))
    with np.errstate(over="ignore"):
        assert_same_bits(rounding.narrow(x, dtype), x.astype(dtype))
    sample = x[:-4:37]
    assert rounding.round_to(sample, dtype).tolist() == [
        twins.rounded(Fraction(v), dtype.name) for v in sample.tolist()
    ]


@HALVES
def test_widening_every_value(kernels, dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    assert_same_bits(rounding.widen(x), x.astype(np.float32))


@HALVES
def test_truncating(dtype):
    x = around_every_midpoint(dtype)[::41]
    expected = [twins.rounded(Fraction(value), dtype.name, math.trunc) for value in x.tolist()]
    assert rounding.widen(rounding.truncate(x, dtype)).tolist() == expected


def test_float64_reaches_a_half_type_through_float32():
    assert rounding.convert(np.array(1 + 2**-11 + 2**-40), FLOAT16) == 1


def test_floats_become_integers_by_saturating():
    x = np.array([np.nan, np.inf, -3e9, -1.9], np.float32)
    assert rounding.convert(x, INT32).tolist() == [0, 2**31 - 1, -(2**31), -1]


def test_ulp_distance_crosses_zero():
    a, b = np.float16([1, 6e-8, 0, np.nan, np.nan]), np.float16([1.001, -6e-8, -0.0, np.nan, 1])
    assert ulp_distance(a, b).tolist() == [1, 2, 0, 0, np.inf]


@pytest.mark.parametrize("accumulator", [np.dtype(np.float32), FLOAT16], ids=str)
@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_sums_equal_their_twin_in_any_layout(count, accumulator):
    x = Stream(count, 0).normal([5, count])
    expected = np.float32([twins.tree_sum(row, accumulator.name) for row in x])
    for layout in (x, np.asfortranarray(x)):
        assert_same_bits(tree_sum(layout, (1,), accumulator=accumulator), expected)


def test_extrema_order_the_zeros_and_pass_nan():
    a, b = np.float32([0, -0.0, np.nan]), np.float32([-0.0, 0, 1])
    assert_same_bits(extrema.maximum(a, b), np.float32([0, 0, np.nan]))
    assert_same_bits(extrema.reduce_min(np.stack([a, b]), (0,)), np.float32([-0.0, -0.0, np.nan]))


@pytest.mark.parametrize("place", [0, 20_001, -1])
@pytest.mark.parametrize("pattern", [0xFFC0_0000, 0x7F80_0001])
def test_one_nan_in_a_large_array_is_made_canonical(place, pattern):
    x = np.full(40_003, -np.inf, np.float32)
    assert canonical(x) is x
    bits(x)[place] = pattern
    assert bits(canonical(x))[place] == 0x7FC0_0000
