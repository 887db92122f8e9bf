"""Gradients of gradients, against finite differences over the table of samples."""

import re

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.random import Stream
from simamp.ops import OPS
from tests.ops.samples import Sample, samples_for, weighted_total
from tests.support import assert_same_bits

# Paddle has no gradient for most gradients.
pytestmark = [
    pytest.mark.usefixtures("lenient"),
    pytest.mark.filterwarnings("ignore::simamp.PaddleMismatchWarning"),
]
F = paddle.nn.functional
#: The families in which every op has a second derivative. Any other op may fail, by name.
COMPLETE = {
    "activations", "binary", "convolution", "indexing", "interpolation", "layout", "losses",
    "normalization", "norms", "pooling", "products", "random", "reductions", "scans", "softmax",
    "unary",
}  # fmt: skip
#: einsum only with a letter twice.
EXCEPTIONS = {
    "cummax", "cummin", "cumprod", "dist", "einsum", "gammaln", "i0e", "logcumsumexp", "lp_pool2d",
}  # fmt: skip
THIRD_ORDER = {
    "dense": (lambda p, x, w: p.concat([(x @ w).tanh()[:, :2], x.sin()], 1), [(2, 3), (3, 3)]),
    "image": (lambda p, x, w: F.softmax(F.conv2d(x, w)).mean(0), [(2, 1, 3, 3), (2, 1, 2, 2)]),
}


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
    try:
        check(sample, 2)
    except simamp.UnsupportedError as error:
        (op,) = re.findall(r"^simamp lacks the gradient of (\w+?)(?:_grad)?\.$", str(error))
        assert OPS[op].kind.__module__.rpartition(".")[2] not in COMPLETE or op in EXCEPTIONS


@pytest.mark.parametrize("name", THIRD_ORDER)
def test_third_derivatives_match_finite_differences(name):
    check(Sample(name, *THIRD_ORDER[name]), 3)


def test_at_a_kink_both_orders_take_the_same_side():
    x = paddle.to_tensor([[[[0.0, 0.0], [-1.0, 0.0]]]], stop_gradient=False)
    for y in (F.relu(x), F.max_pool2d(x, 2), x.max(), x.abs(), paddle.maximum(x, -x)):
        dy = paddle.ones_like(y).requires_grad_()
        (dx,) = paddle.grad(y, x, dy, create_graph=True)
        (by_dy,) = paddle.grad(dx.sum(), dy)
        assert by_dy.sum().item() == pytest.approx(dx.sum().item())


def test_taping_a_gradient_does_not_change_its_bits():
    net = paddle.nn.Sequential(
        paddle.nn.Conv2D(2, 4, 3), paddle.nn.GroupNorm(2, 4), paddle.nn.GELU()
    )
    x = paddle.randn([2, 2, 5, 5]).requires_grad_()
    with paddle.amp.auto_cast():
        y = net(x).square().sum()
    (plain,), (taped,) = paddle.grad(y, x), paddle.grad(y, x, create_graph=True)
    assert_same_bits(plain.numpy(), taped.numpy())
    taped.square().sum().backward()
    assert np.isfinite(net[0].weight.grad.numpy()).all()
