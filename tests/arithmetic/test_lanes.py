"""Recipes and trees on arrays that are large enough to take the compiled loops."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.cuda.trees import Deal, fold, pairs
from simamp.arithmetic.fused import fma
from tests.h100_inputs import operand
from tests.support import assert_same_bits

pytestmark = pytest.mark.usefixtures("kernels")


@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 3, 7, 7), (3, 1, 1), (3, 1, 1)],  # A value for each channel.
        [(2, 5, 17), (17,), ()],  # One row for all.
        [(4, 1), (1, 33), (4, 33)],
        [(2, 3, 5), (3, 1), (5,)],  # Rows shorter than a vector.
        [(2, 1), (3,), ()],
    ],
)
def test_a_recipe_broadcasts_its_operands(shapes):
    operands = [operand(seed, shape, "float32") for seed, shape in enumerate(shapes)]
    assert_same_bits(fma(*operands), fma(*map(np.array, np.broadcast_arrays(*operands))))


@pytest.mark.parametrize(
    ("add_up", "length"),
    [
        *((tree, length) for tree in (fold, pairs) for length in (2, 32, 512)),
        *((Deal(64, run).chain, length) for run in (1, 2, 4) for length in (30, 301, 302)),
    ],
)
def test_many_rows_are_added_up_as_each_is_alone(add_up, length):
    rows = operand(1, (10_000 // length + 1, length), "float32")
    assert_same_bits(add_up(rows), np.array([add_up(row) for row in rows]))


@pytest.mark.parametrize("name", ["relu", "hardswish"])
def test_a_large_activation_gives_the_bits_of_a_small_one(name):
    values = np.float32([-np.inf, -4, -3, -1.7, -1e-42, -0.0, 0, 0.3, 3, 6.1, np.inf, np.nan])

    def passes(copies):
        x = paddle.to_tensor(np.tile(values, copies), stop_gradient=False)
        y = getattr(paddle.nn.functional, name)(x)
        y.backward(paddle.full_like(y, -0.7))
        return np.stack([y.numpy(), x.grad.numpy()])

    with simamp.simulate("h100"):
        assert_same_bits(passes(1000), np.tile(passes(1), 1000))
