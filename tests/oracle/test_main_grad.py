"""Paddle's `mix_precision_utils`, borrowed: float32 gradients for half-precision weights."""

import importlib

import numpy as np
import pytest

import simamp
from simamp import paddle

OPTIMIZERS = [
    "SGD",
    "Momentum",
    "Adam",
    "AdamW",
    "Adamax",
    "Adagrad",
    "Adadelta",
    "RMSProp",
    "Lamb",
]
INPUTS = np.random.default_rng(0).normal(size=(3, 2, 4, 3)).astype("float32")


def utilities(p):
    return importlib.import_module(f"{p.__name__}.distributed.fleet.utils.mix_precision_utils")


def network(p):
    net = p.nn.Sequential(p.nn.Linear(3, 4), p.nn.LayerNorm(4), p.nn.Linear(4, 2))
    values = np.random.default_rng(1)
    for parameter in net.parameters():
        parameter.set_value(values.normal(size=parameter.shape).astype("float32"))
    net[2].bias.stop_gradient = True
    return net


def train(p, name, dtype=None):
    """Three steps of two micro-steps each. It gives the weights, or their masters."""
    net, clip = network(p), p.nn.ClipGradByGlobalNorm(0.5)
    optimizer = getattr(p.optimizer, name)(0.01, parameters=net.parameters(), grad_clip=clip)
    if dtype:
        net, optimizer = p.amp.decorate(net, optimizer, level="O2", dtype=dtype)
    model = utilities(p).MixPrecisionLayer(net, dtype or "float16")
    optimizer = utilities(p).MixPrecisionOptimizer(optimizer)
    for step, batches in enumerate(INPUTS):
        for batch in batches:
            with p.amp.auto_cast(bool(dtype), level="O2", dtype=dtype or "float16"):
                y = model(p.to_tensor(batch))
            y.astype("float32").square().mean().backward()
        assert all(x.grad is None for x in net.parameters())
        assert all(x.main_grad.dtype == p.float32 for x in net.parameters() if x.trainable)
        optimizer.step()
        optimizer.clear_grad(set_to_zero=bool(step))
    weights = (optimizer._master_weights.get(x.name, x) for x in net.parameters() if x.trainable)
    return np.concatenate([x.astype("float32").numpy().ravel() for x in weights])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_accumulated_and_clipped_steps_are_paddles(real, name):
    expected = train(real, name)
    with simamp.simulate("a100"):
        np.testing.assert_allclose(train(paddle, name), expected, atol=2e-4)
        np.testing.assert_allclose(train(paddle, name, "float16"), expected, atol=3e-3)


@pytest.mark.parametrize("device", ["a100", "xpu3"])
def test_bfloat16_follows_the_same_course(real, device):
    with simamp.simulate(device):
        weights = train(paddle, "AdamW", "bfloat16")
    np.testing.assert_allclose(weights, train(real, "AdamW"), atol=1e-2)


def accumulated(p, dtype):
    net = p.nn.Linear(1, 1)
    net.to(dtype=dtype)
    utilities(p).MixPrecisionLayer(net, dtype)
    for value in (2048.0, 1.0, 0.5):
        (net.weight.astype("float32") * value).sum().backward()
    return net.weight.main_grad.item(), net.weight.main_grad.name.split("@")[0], net.bias.main_grad


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_micro_steps_add_up_in_float32(real, dtype):
    with simamp.simulate("a100"):
        assert accumulated(paddle, dtype) == accumulated(real, dtype) == (2049.5, "main_grad", None)


@pytest.mark.filterwarnings("ignore:(?s).*(deprecated|is not in group)")
def test_its_scaler_unscales_main_grad_and_skips_an_overflow(real):
    with simamp.simulate("a100"):
        mixed, fleet = utilities(paddle), paddle.distributed.fleet
        fleet.init(is_collective=True)
        net = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(1.0), bias_attr=False)
        optimizer = paddle.optimizer.SGD(0.25, parameters=net.parameters())
        net, optimizer = paddle.amp.decorate(net, optimizer, level="O2")
        model, optimizer = mixed.MixPrecisionLayer(net), mixed.MixPrecisionOptimizer(optimizer)
        scaler = mixed.MixPrecisionScaler(paddle.amp.GradScaler(init_loss_scaling=2.0**16))
        seen = []
        for _ in range(2):
            with paddle.amp.auto_cast(level="O2"):
                loss = model(paddle.ones([1, 1])).astype("float32").sum()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
            seen.append((net.weight.item(), scaler._scale.item()))
        assert seen == [(1.0, 2.0**15), (0.75, 2.0**15)]
