"""Gradients of gradients, against finite differences over the table of samples."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.random import Stream
from tests.ops.samples import samples_for, weighted_total

F = paddle.nn.functional


def penalty(sample, arrays, order=2):
    """The inputs, and a scalar made of the gradients of the order below."""
    inputs = [paddle.to_tensor(np.asarray(x), stop_gradient=False) for x in arrays]
    results = sample.results(paddle, *inputs)
    for _ in range(order - 1):
        # Squared, so that dy depends on the inputs too.
        squares = [y * y for y in results if y is not None and y.is_floating_point()]
        if not inputs or (total := weighted_total(paddle, squares)) is None:
            return inputs, None
        results = paddle.grad(total, inputs, create_graph=True, allow_unused=True)
    return inputs, weighted_total(paddle, [y for y in results if y is not None])


def check(sample, order):
    arrays = sample.arrays("float64")
    inputs, total = penalty(sample, arrays, order)
    if total is None:
        return
    gradients = paddle.grad(total, inputs, allow_unused=True)
    steps = [
        1e-6 * Stream(9, index).normal(x.shape).astype("float64") * (gradient is not None)
        for index, (x, gradient) in enumerate(zip(arrays, gradients, strict=True))
    ]
    above, below = (
        float(penalty(sample, [x + sign * s for x, s in zip(arrays, steps, strict=True)], order)[1])
        for sign in (1, -1)
    )
    found = sum(
        (g.numpy() * s).sum() for g, s in zip(gradients, steps, strict=True) if g is not None
    )
    assert found == pytest.approx((above - below) / 2, rel=1e-4, abs=1e-11)


@pytest.mark.parametrize("sample", samples_for("gradient"))
def test_second_derivatives_match_finite_differences(sample):
    check(sample, 2)
