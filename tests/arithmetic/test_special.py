"""Special functions, and the rarer elementary ones, against mpmath."""

from functools import partial

import mpmath
import numpy as np
import pytest

from simamp.arithmetic import elementary, special
from simamp.arithmetic.random import Stream
from tests.arithmetic.test_elementary import correctly_rounded
from tests.support import assert_same_bits


def spread(low, high, draw=0):
    """Values of every size from `low` to `high`."""
    shares = Stream(3, draw).uniform([60])
    return (low + (high - low) * shares) * np.float32(0.5) ** (np.arange(60) % 3 * 4)


def bessel(order, scaled):
    def exact(x):
        return mpmath.besseli(order, x) * (mpmath.exp(-abs(x)) if scaled else 1)

    return partial(special.bessel_i, order, scaled=scaled), exact, [spread(-60, 60)]


CASES = {
    **{
        name: (getattr(elementary, name), getattr(mpmath, name), [x])
        for names, x in (
            ("tan atan sinh cosh asinh", spread(-50, 50)),
            ("asin atanh", spread(-1, 1)),
            ("acosh", 1 + spread(0, 50)),
        )
        for name in names.split()
    },
    "atan2": (elementary.atan2, mpmath.atan2, [spread(-9, 9), spread(-9, 9, 1)]),
    "erfinv": (special.erfinv, mpmath.erfinv, [np.append(spread(-1, 1), np.float32(1 - 1e-7))]),
    "log_gamma": (special.log_gamma, lambda x: mpmath.loggamma(x).real, [spread(-30, 90)]),
    **{
        f"polygamma {n}": (partial(special.polygamma, n), partial(mpmath.psi, n), [spread(-9, 40)])
        for n in (0, 1, 4)
    },
    "upper_gamma": (
        special.upper_gamma,
        lambda a, x: mpmath.gammainc(a, x, regularized=True),
        [spread(0, 40), spread(0, 40, 1)],
    ),
    **{f"i{order}{'e' * scaled}": bessel(order, scaled) for order in (0, 1) for scaled in (0, 1)},
}


@pytest.mark.parametrize("name", CASES)
def test_sampled_inputs_give_the_nearest_float32(name):
    ours, exact, operands = CASES[name]
    operands = [x.astype(np.float32) for x in operands]
    assert_same_bits(ours(*operands), correctly_rounded(exact, *operands))


def test_poles_and_infinities():
    inf, nan = np.inf, np.nan
    x = np.float32([0, -1, 1, inf, nan])
    for actual, expected in (
        (special.log_gamma(x), [inf, inf, 0, inf, nan]),
        (special.polygamma(0, x), [-inf, nan, -np.euler_gamma, inf, nan]),
        (special.polygamma(1, x), [inf, inf, np.pi**2 / 6, 0, nan]),
        (special.erfinv(x), [0, -inf, inf, nan, nan]),
        (special.upper_gamma(np.float32(1), x), [1, nan, 1 / np.e, 0, nan]),
        (special.upper_gamma(np.float32(3e38), np.float32([1, 3e38])), [1, 0.5]),
    ):
        assert_same_bits(actual, np.float32(expected))
