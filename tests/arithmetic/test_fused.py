"""The fused multiply-add, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

import simamp
from simamp.arithmetic.formats import FLOAT32
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from tests.support import assert_same_bits

LARGEST = float(np.finfo(np.float32).max)


def fma(*operands):
    with simamp.simulate("a100") as machine:
        return Arithmetic(machine.device, FLOAT32).fma(*(np.asarray(x, FLOAT32) for x in operands))


def on_paper(a, b, c):
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    step = Fraction(2) ** -149
    while abs(exact) >= step * 2**24:
        step *= 2
    return float(round(exact / step) * step)


def operands(draw, low, high):
    exponents = Stream(draw, 0).integers((500,), low, high).astype(np.intc)
    return np.ldexp(Stream(draw, 1).normal((500,)), exponents)


@pytest.mark.parametrize(("low", "high"), [(-2, 2), (-40, 40), (-75, -65)])
def test_it_rounds_once(low, high):
    a, b = operands(1, low, high), operands(2, low, high)
    for c in (operands(3, 2 * low, 2 * high), -(a * b)):
        np.testing.assert_array_equal(fma(a, b, c), list(map(on_paper, a, b, c)))


@pytest.mark.parametrize("nudge", [0.0, 2.0**-100, -(2.0**-100)])
@pytest.mark.parametrize("b", [1 + 2.0**-12, 1 + 3 * 2.0**-12, -1 - 2.0**-12])
def test_an_addend_that_float64_loses_still_breaks_a_tie(b, nudge):
    assert fma(1 + 2.0**-12, b, nudge) == on_paper(1 + 2.0**-12, b, nudge)


@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        (LARGEST, 2, -LARGEST, LARGEST),
        (LARGEST, 2, 0, np.inf),
        (LARGEST, 2, -np.inf, -np.inf),
        (np.inf, 0, 1, np.nan),
        (np.inf, 1, -np.inf, np.nan),
        (-0.0, 1, -0.0, -0.0),
        (1, -1, 1, 0.0),
        (1e-45, -1e-45, 0.0, -0.0),
    ],
)
def test_special_values(a, b, c, expected):
    assert_same_bits(fma(a, b, c), np.asarray(expected, FLOAT32))
