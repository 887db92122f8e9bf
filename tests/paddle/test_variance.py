"""`var` and `std` are one op each on a GPU, and composed elsewhere."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.paddle.behaviour import outcome


def test_a_gpu_counts_one_op_for_each():
    with simamp.simulate("a100"):
        counts = outcome(paddle, "stats(lambda: (R(2, 3).var(), R(2, 3).std(1)))")
    assert counts == "[['std', '0,0,1,0'], ['var', '0,0,1,0']]"


@pytest.mark.parametrize(("device", "overflows"), [("a100", False), ("a100@1", True)])
def test_only_the_composed_variance_squares_in_float16(device, overflows):
    values = np.float16([300, -300, 0, 0, 0, 0])
    with simamp.simulate(device):
        found = paddle.to_tensor(values).var().item()
    assert found == (np.inf if overflows else np.float16(values.astype("float64").var(ddof=1)))
