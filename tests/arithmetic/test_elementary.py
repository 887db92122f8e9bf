"""Elementary functions against mpmath, which rounds from 100 bits."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

from simamp.arithmetic import elementary
from simamp.arithmetic.formats import BFLOAT16, FLOAT16
from simamp.arithmetic.random import Stream
from simamp.arithmetic.rounding import widen
from tests.arithmetic.twins import rounded
from tests.support import assert_same_bits

EVERYWHERE = (-np.inf, np.inf)
#: The exact function, and the open range in which it is real and finite.
FUNCTIONS = {
    "exp": (lambda x: mpmath.exp(min(max(x, -200), 200)), EVERYWHERE),
    "expm1": (lambda x: mpmath.expm1(min(max(x, -200), 200)), EVERYWHERE),
    "log": (mpmath.log, (0, np.inf)),
    "log1p": (mpmath.log1p, (-1, np.inf)),
    "log2": (lambda x: mpmath.log(x, 2), (0, np.inf)),
    "log10": (mpmath.log10, (0, np.inf)),
    "tanh": (lambda x: mpmath.tanh(min(max(x, -50), 50)), EVERYWHERE),
    "erf": (lambda x: mpmath.erf(min(max(x, -10), 10)), EVERYWHERE),
    "sin": (mpmath.sin, EVERYWHERE),
    "cos": (mpmath.cos, EVERYWHERE),
    "acos": (mpmath.acos, (-1, 1)),
    "rsqrt": (lambda x: 1 / mpmath.sqrt(x), (0, np.inf)),
}


def correctly_rounded(function, *operands):
    with mpmath.workprec(100):
        values = [
            function(*map(mpmath.mpf, row))
            for row in zip(*(x.tolist() for x in operands), strict=True)
        ]
    parts = (value._mpf_ for value in map(mpmath.mpmathify, values))
    exact = (
        Fraction(int(mantissa) * (-1) ** sign) * Fraction(2) ** shift
        for sign, mantissa, shift, _ in parts
    )
    return np.array([rounded(value, "float32") for value in exact], np.float32)


def check(name, x):
    function, (low, high) = FUNCTIONS[name]
    with np.errstate(invalid="ignore"):
        inside = x[(low < x) & (x < high) & (x != 0)]
        assert np.isnan(getattr(elementary, name)(x[~(x >= low)])).all()
    assert_same_bits(getattr(elementary, name)(inside), correctly_rounded(function, inside))


@pytest.mark.oracle
@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_16_bit_input(name, dtype):
    check(name, widen(np.arange(1 << 16, dtype=np.uint16).view(dtype)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_sampled_and_near_tie_float32_inputs(name):
    anywhere = Stream(1, 0).integers([1500], 0, 1 << 32).astype(np.uint32).view(np.float32)
    # Of two million inputs, those whose results lie nearest to halfway between two float32 values.
    many = Stream(1, 1).uniform([2_000_000]) * np.float32(3) + np.float32(0.01)
    dropped = getattr(elementary, name)(many.astype(np.float64)).view(np.int64) & ((1 << 29) - 1)
    check(name, np.concatenate([anywhere, many[np.argsort(np.abs(dropped - (1 << 28)))[:200]]]))


def test_zeros_and_infinities():
    x = np.array([0, -0.0, np.inf, -np.inf], np.float32)
    nan, inf = np.nan, np.inf
    expected = {
        "exp": [1, 1, inf, 0], "expm1": [0, -0.0, inf, -1], "log": [-inf, -inf, inf, nan],
        "log1p": [0, -0.0, inf, nan], "log2": [-inf, -inf, inf, nan],
        "log10": [-inf, -inf, inf, nan],
        "tanh": [0, -0.0, 1, -1], "erf": [0, -0.0, 1, -1], "sin": [0, -0.0, nan, nan],
        "cos": [1, 1, nan, nan], "rsqrt": [inf, -inf, 0, nan],
        "acos": [np.pi / 2, np.pi / 2, nan, nan],
    }  # fmt: skip
    for name in FUNCTIONS:
        assert_same_bits(getattr(elementary, name)(x), np.array(expected[name], np.float32))


@pytest.mark.parametrize("exponent", [3, 0.5, -1.5, 0.3])
def test_power_of_every_positive_float16(exponent):
    x = widen(np.arange(1, 0x7C00, dtype=np.uint16).view(FLOAT16))
    y = np.full_like(x, exponent)
    assert_same_bits(elementary.power(x, y), correctly_rounded(mpmath.power, x, y))


def test_powers_that_fall_exactly_between_two_floats_go_to_the_even_one():
    x = np.arange(257, 322, 2, dtype=np.float32)
    expected = [rounded(Fraction(int(base)) ** 3, "float32") for base in x]
    assert elementary.power(x, np.float32(3)).tolist() == expected
