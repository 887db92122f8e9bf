"""Checkpoints that simamp 0.1 wrote still load."""

from simamp import paddle
from simamp.paddle import nn


def test_a_nested_data_parallel_loads_keys_that_leave_the_wrapper_out():
    model = nn.Sequential(paddle.DataParallel(nn.Linear(1, 1)))
    assert list(model.state_dict()) == ["0._layers.weight", "0._layers.bias"]
    saved = {"0.weight": paddle.full([1, 1], 2.0), "0.bias": paddle.full([1], 3.0)}
    assert model.set_state_dict(saved) == ([], [])
    assert model(paddle.ones([1, 1])).item() == 5.0
