"""Each sampler's draws against its distribution."""

import math

import numpy as np
import pytest

from simamp import paddle

N = 20_000
ops = paddle._C_ops


def filled(value):
    return paddle.full([N], value)


def assert_follows(draws, cdf, points):
    """A true sample strays this far from its distribution once in a thousand times."""
    draws = draws.numpy().reshape(-1)
    for point in points:
        assert abs((draws <= point).mean() - cdf(point)) < 1.95 / math.sqrt(draws.size), point


def poisson_cdf(rate, most):
    return sum(math.exp(k * math.log(rate) - rate - math.lgamma(k + 1)) for k in range(most + 1))


@pytest.mark.parametrize("rate", [0.3, 4.0, 900.0])
def test_poisson(rate):
    points = {max(int(rate + z * math.sqrt(rate)), 0) for z in (-2, -1, 0, 1, 2)}
    assert_follows(ops.poisson(filled(rate)), lambda k: poisson_cdf(rate, k), points)


@pytest.mark.parametrize(("n", "p"), [(1, 0.3), (7, 0.8), (500, 0.1)])
def test_binomial(n, p):
    def cdf(most):
        return sum(math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(most + 1))

    assert_follows(ops.binomial(filled(n), filled(p)), cdf, range(min(n, 70) + 1))


def test_certain_outcomes():
    trials, chances = paddle.to_tensor([9.0, 9.0, 0.0]), paddle.to_tensor([0.0, 1.0, 0.5])
    assert ops.binomial(trials, chances).tolist() == [0, 9, 0]
    assert ops.poisson(paddle.zeros([2])).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("alpha", "cdf"),
    [(0.5, lambda x: math.erf(math.sqrt(x))), (3.0, lambda x: 1 - poisson_cdf(x, 2))],
)
def test_gamma(alpha, cdf):
    assert_follows(ops.standard_gamma(filled(alpha)), cdf, (0.01, 0.2, 1, 3, 6))


def test_dirichlet():
    shares = ops.dirichlet(paddle.to_tensor([[1.0, 0.5, 2.5]] * N))
    np.testing.assert_allclose(shares.numpy().sum(1), 1, rtol=1e-6)
    assert_follows(shares[:, 0], lambda x: 1 - (1 - x) ** 3, (0.05, 0.2, 0.5, 0.8))


def test_exponential_and_integers():
    assert_follows(ops.exponential_(filled(0), 2.0), lambda x: -math.expm1(-2 * x), (0.1, 0.5, 2))
    assert_follows(ops.random_(filled(0), 3, 7), lambda k: (k - 2) / 4, range(2, 7))


def test_multinomial():
    weights = [1.0, 0.0, 3.0, 4.0]
    first = [1 / 8, 1 / 8, 4 / 8, 1].__getitem__
    assert_follows(paddle.multinomial(paddle.to_tensor(weights), N, True), first, range(4))
    drawn = paddle.multinomial(paddle.to_tensor([weights] * N), 3)
    assert (np.sort(drawn.numpy()) == [0, 2, 3]).all()
    assert_follows(drawn[:, 0], first, range(4))
    assert_follows(drawn[:, 1], lambda k: 3 / 8 * 1 / 5 + 4 / 8 * 1 / 4, [0])
