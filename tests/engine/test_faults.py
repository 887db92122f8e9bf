import math

import pytest

import simamp
from simamp import paddle


def train(steps, fault):
    """The loss scale after each step."""
    model = paddle.nn.Sequential(paddle.nn.Linear(2, 2), paddle.nn.Linear(2, 1))
    optimizer, scaler = (
        paddle.optimizer.SGD(0.1, model.parameters()),
        paddle.amp.GradScaler(init_loss_scaling=8),
    )
    scales = []
    with fault(model):
        for _ in range(steps):
            with paddle.amp.auto_cast():
                loss = model(paddle.ones([1, 2])).mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
            scales.append(scaler._scale.item())
    assert all(math.isfinite(float(parameter.sum())) for parameter in model.parameters())
    return scales


def test_a_fault_in_a_result_skips_just_its_step():
    assert train(3, lambda model: simamp.inject("nan", op="linear_v2", layer="*.0", step=1)) == [
        8,
        4,
        4,
    ]


def test_a_fault_in_a_gradient_skips_just_its_step():
    assert train(3, lambda model: simamp.inject("inf", gradient_of=model[1].weight, step=2)) == [
        8,
        8,
        4,
    ]


def test_a_flipped_bit():
    simamp.inject("bit", op="scale", index=1, bit=31)
    assert (paddle.ones([2]) * 3).tolist() == [3, -3]


def test_a_fault_that_never_fires_is_an_error():
    with pytest.raises(simamp.InputError, match="at step 9 never fired"):
        train(1, lambda model: simamp.inject("inf", op="linear_v2", step=9))
    with pytest.raises(simamp.InputError, match="never fired"), simamp.simulate():
        simamp.inject("inf", op="conv2d")
