"""Paddle's recurrent layers and its rarer optimizers, borrowed, against the wheel."""

import copy
import itertools

import numpy as np
import pytest

import simamp
from simamp import paddle

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.sin(np.arange(24, dtype="float32")).reshape(2, 4, 3)


def filled(layer):
    for index, parameter in enumerate(layer.parameters()):
        values = np.cos(np.arange(int(parameter.size), dtype="float32") + index) / 2
        parameter.set_value(values.reshape(parameter.shape))
    return layer


def trained(p, kind):
    """The outputs for sequences of two lengths, after a step on whole ones."""
    layer = filled(getattr(p.nn, kind)(3, 2, num_layers=2, direction="bidirect"))
    layer(p.to_tensor(X))[0].square().sum().backward()
    p.optimizer.SGD(0.1, layer.parameters()).step()
    y, last = copy.deepcopy(layer)(p.to_tensor(X), None, p.to_tensor([2, 4], "int32"))
    return np.concatenate([x.numpy().ravel() for x in (y, *last)])


@pytest.mark.parametrize("kind", ["SimpleRNN", "GRU", "LSTM"])
@pytest.mark.parametrize(("device", "tolerance"), [("cpu", 5e-6), ("a100", 5e-3), ("xpu2", 5e-3)])
def test_a_recurrent_layer_trains_as_on_paddle(real, kind, device, tolerance):
    with simamp.simulate(device):
        ours = trained(paddle, kind)
    np.testing.assert_allclose(ours, trained(real, kind), atol=tolerance)


def test_on_rocm_paddles_own_python_rejects_lengths_for_all_but_an_lstm(real, monkeypatch):
    """It then runs the cells one by one, and hands `unstack` a tuple of one state."""
    monkeypatch.setattr(real.device, "is_compiled_with_rocm", lambda: True)

    def outputs(p, kind):
        return filled(getattr(p.nn, kind)(3, 2))(p.to_tensor(X), None, p.to_tensor([2, 4]))[0]

    with simamp.simulate("mi250"):
        np.testing.assert_allclose(outputs(paddle, "LSTM"), outputs(real, "LSTM"), atol=5e-6)
        for p, kind in itertools.product((paddle, real), ("SimpleRNN", "GRU")):
            with pytest.raises(AttributeError, match="'tuple' object has no attribute"):
                outputs(p, kind)


@pytest.mark.parametrize("batch", [len(X), None])
def test_a_program_runs_a_recurrent_layer(real, batch):
    expected = filled(real.nn.LSTM(3, 2))
    weights = [x.numpy() for x in expected.parameters()]
    with simamp.simulate("cpu"):
        paddle.enable_static()
        attributes = [
            paddle.ParamAttr(initializer=paddle.nn.initializer.Assign(x)) for x in weights
        ]
        names = "weight_ih_attr", "weight_hh_attr", "bias_ih_attr", "bias_hh_attr"
        layer = paddle.nn.LSTM(3, 2, **dict(zip(names, attributes, strict=True)))
        y, _ = layer(paddle.static.data("x", [batch, *X.shape[1:]]))
        executor = paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        (ours,) = executor.run(feed={"x": X}, fetch_list=[y])
    np.testing.assert_allclose(ours, expected(real.to_tensor(X))[0].numpy(), atol=5e-6)


def stepped(p, kind, *, half):
    """The gradient is exact in float16, so master weights follow a float32 run."""
    layer = p.nn.Linear(3, 2, p.nn.initializer.Constant(0.75), False)
    optimizer = getattr(p.optimizer, kind)(2**-9, parameters=layer.parameters())
    if half:
        p.amp.decorate(layer, optimizer, "O2")
    for step in range(8):
        (layer.weight * (step - 2.5)).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return (optimizer._master_weights[layer.weight.name] if half else layer.weight).numpy()


@pytest.mark.parametrize("kind", ["Adagrad", "Adamax", "ASGD", "Lamb", "NAdam", "RAdam", "Rprop"])
def test_master_weights_follow_paddles_float32_run(real, kind):
    with simamp.simulate("a100"):
        ours = stepped(paddle, kind, half=True)
    # Rprop keeps its rates in the parameter's dtype.
    rtol = 2e-5 if kind == "Rprop" else 1e-6
    np.testing.assert_allclose(ours, stepped(real, kind, half=False), rtol=rtol)


def test_an_embedding_limits_the_norms_of_the_rows_it_reads(real):
    def limited(p):
        layer = filled(p.nn.Embedding(4, 3, max_norm=0.55, norm_type=1.0))
        return layer(p.to_tensor([2, 0, 2])).numpy(), layer.weight.numpy()

    for ours, theirs in zip(limited(paddle), limited(real), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)
