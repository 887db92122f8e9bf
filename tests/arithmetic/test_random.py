import math

import numpy as np
import pytest

from simamp.arithmetic.random import Stream

COUNT = 100_000


def largest_gap(sample, cdf):
    """Kolmogorov's statistic, which chance keeps below 1.95 / sqrt(n) 999 times in 1,000."""
    expected = np.array([cdf(x) for x in np.sort(sample).tolist()])
    return np.abs(expected - (np.arange(sample.size) + 0.5) / sample.size).max() * math.sqrt(
        sample.size
    )


def phi(x):
    return math.erfc(-x / math.sqrt(2)) / 2


def test_uniform_and_normal_have_their_distributions():
    assert largest_gap(Stream(0, 0).uniform([COUNT]), lambda x: x) < 1.95
    assert largest_gap(Stream(0, 1).normal([COUNT]), phi) < 1.95


@pytest.mark.parametrize(("low", "high"), [(-2, 2), (0.1, 0.4), (3, 9), (-6, -1)])
def test_truncated_normal_has_its_distribution(low, high):
    sample = Stream(0, 2).truncated_normal([COUNT], low, high)
    assert largest_gap(sample, lambda x: (phi(x) - phi(low)) / (phi(high) - phi(low))) < 1.95


def test_integers_are_even_and_a_permutation_is_whole():
    counts = np.bincount(Stream(0, 3).integers([COUNT], -2, 3) + 2)
    np.testing.assert_allclose(counts, COUNT / 5, rtol=0.03)
    assert sorted(Stream(0, 4).permutation(50)) == list(range(50))


def test_streams_repeat_and_differ():
    draws = [Stream(*key).uniform([4]).tolist() for key in ((1, 2), (1, 2), (2, 1), (1, 3))]
    assert draws[0] == draws[1]
    assert len(set(map(tuple, draws))) == 3
