"""Whole models and optimizers against real Paddle, from our source and from the wheel's."""

import importlib.util
import sys

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.alias import paddle_alias

pytestmark = pytest.mark.filterwarnings("ignore")
IMAGES, TOKENS = [(4, 3, 64, 64)], [(2, 5, 16), (2, 3, 16)]
MODELS = {
    "resnet18": ("vision.models.resnet", lambda m: m.resnet18(num_classes=4), IMAGES),
    "resnet50": ("vision.models.resnet", lambda m: m.resnet50(num_classes=4), IMAGES),
    "mobilenet_v1": (
        "vision.models.mobilenetv1",
        lambda m: m.mobilenet_v1(scale=0.25, num_classes=4),
        IMAGES,
    ),
    "mobilenet_v2": (
        "vision.models.mobilenetv2",
        lambda m: m.mobilenet_v2(scale=0.35, num_classes=4),
        IMAGES,
    ),
    "mobilenet_v3_small": (
        "vision.models.mobilenetv3",
        lambda m: m.mobilenet_v3_small(num_classes=4),
        IMAGES,
    ),
    "mobilenet_v3_large": (
        "vision.models.mobilenetv3",
        lambda m: m.mobilenet_v3_large(scale=0.5, num_classes=4),
        IMAGES,
    ),
    "lenet": ("vision.models.lenet", lambda m: m.LeNet(), [(2, 1, 28, 28)]),
    "transformer": ("nn.layer.transformer", lambda m: m.Transformer(16, 2, 2, 2, 32, 0.0), TOKENS),
    "pre-norm transformer": (
        "nn.layer.transformer",
        lambda m: m.Transformer(16, 2, 1, 1, 32, 0.0, "gelu", normalize_before=True),
        TOKENS,
    ),
}


def from_the_wheel(wheel, name):
    """Run one of Paddle's own files as a module of simamp's paddle."""
    for module in ("vision.models._utils", name):
        spec = importlib.util.spec_from_file_location(
            f"paddle.{module}", wheel / f"{module.replace('.', '/')}.py"
        )
        importlib.import_module(spec.parent)
        sys.modules[spec.name] = loaded = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loaded)
    return loaded


def outputs_and_gradients(p, model, shapes):
    random = np.random.default_rng(0)
    model.eval()  # Over so small a batch, training statistics would magnify the last bits.
    result = model(*(p.to_tensor(random.standard_normal(shape, np.float32)) for shape in shapes))
    result.backward(p.to_tensor(random.standard_normal(result.shape, np.float32)))
    return {"": result.numpy()} | {
        name: x.grad.numpy() for name, x in model.named_parameters() if not x.stop_gradient
    }


@pytest.mark.parametrize("name", MODELS)
def test_model_agrees_with_paddle_and_trains(real, wheel, name, tmp_path):
    module, build, shapes = MODELS[name]
    real.seed(0)
    original = build(importlib.import_module(f"paddle.{module}"))
    real.save(original.state_dict(), str(tmp_path / "weights"))
    expected = outputs_and_gradients(real, original, shapes)
    largest = max(np.linalg.norm(values) for key, values in expected.items() if key)
    with paddle_alias():
        sources = [
            paddle.nn if "transformer" in name else paddle.vision.models,
            from_the_wheel(wheel, module),
        ]
        for source in sources:
            with simamp.simulate("cpu"):
                model = build(source)
                assert list(model.state_dict()) == list(original.state_dict())
                model.set_state_dict(paddle.load(tmp_path / "weights"))
                for key, values in outputs_and_gradients(paddle, model, shapes).items():
                    allowed = 2e-3 * np.linalg.norm(expected[key]) + 1e-6 * largest * bool(key)
                    assert np.linalg.norm(values - expected[key]) <= allowed, key

        model, scaler = build(sources[1]), paddle.amp.GradScaler(init_loss_scaling=1)
        optimizer, first = (
            paddle.optimizer.Momentum(parameters=model.parameters()),
            model.parameters()[0],
        )
        before = first.numpy()
        with paddle.amp.auto_cast():
            loss = model(*map(paddle.randn, shapes))[..., 0].mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        assert (first.numpy() != before).any()


OPTIMIZERS = {
    "SGD": lambda p, w: p.optimizer.SGD(
        0.1, w, p.regularizer.L1Decay(0.1), p.nn.ClipGradByGlobalNorm(0.5)
    ),
    "Momentum": lambda p, w: p.optimizer.Momentum(
        0.1, 0.9, w, True, 0.1, p.nn.ClipGradByValue(0.2)
    ),
    "Adam": lambda p, w: p.optimizer.Adam(
        p.optimizer.lr.StepDecay(0.1, 1), parameters=w, weight_decay=0.1
    ),
    "AMSGrad": lambda p, w: p.optimizer.Adam(0.1, beta2=0.5, parameters=w, amsgrad=True),
    "AdamW": lambda p, w: p.optimizer.AdamW(
        0.1, parameters=w, weight_decay=0.3, apply_decay_param_fun=lambda name: ".w_" in name
    ),
    "groups": lambda p, w: p.optimizer.AdamW(
        0.1,
        parameters=[
            {"params": w[:1], "learning_rate": 0.5, "weight_decay": 0.2},
            {"params": w[1:], "weight_decay": 0.0},
        ],
    ),
    "RMSProp": lambda p, w: p.optimizer.RMSProp(0.1, momentum=0.5, centered=True, parameters=w),
    "Adadelta": lambda p, w: p.optimizer.Adadelta(1.0, parameters=w),
}


def stepped(p, make, steps, resume=None):
    with simamp.simulate("cpu"), p.utils.unique_name.guard():
        layer = p.nn.Linear(3, 2, p.nn.initializer.Assign(np.float32([[1, -2], [3, 0.5], [-1, 2]])))
        optimizer = make(p, layer.parameters())
        if resume:
            layer.set_state_dict(p.load(f"{resume}.pdparams"))
            optimizer.set_state_dict(p.load(f"{resume}.pdopt"))
        with p.amp.debugging.collect_operator_stats():
            for _ in range(steps):
                layer(p.ones([2, 3])).sin().sum().backward()
                optimizer.step()
                optimizer.clear_grad()
        return layer, optimizer, p.base.core.get_low_precision_op_list()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer_agrees_with_paddle_and_exchanges_its_state(real, name, tmp_path):
    make = OPTIMIZERS[name]
    (ours, our_optimizer, our_counts), (theirs, their_optimizer, their_counts) = (
        stepped(p, make, 4) for p in (paddle, real)
    )
    np.testing.assert_allclose(ours.weight.numpy(), theirs.weight.numpy(), rtol=2e-5)
    assert our_optimizer.state_dict().keys() == their_optimizer.state_dict().keys()
    assert our_counts == their_counts
    for writer, reader in ((paddle, real), (real, paddle)):
        layer, optimizer, _ = stepped(writer, make, 2)
        writer.save(layer.state_dict(), f"{tmp_path}/state.pdparams")
        writer.save(optimizer.state_dict(), f"{tmp_path}/state.pdopt")
        resumed = stepped(reader, make, 2, tmp_path / "state")[0]
        np.testing.assert_allclose(resumed.weight.numpy(), theirs.weight.numpy(), rtol=2e-5)


def test_bfloat16_master_weights_and_scaler_state_cross_both_ways(real, tmp_path):
    layer = paddle.nn.Linear(2, 2)
    optimizer = paddle.optimizer.AdamW(parameters=layer.parameters())
    paddle.amp.decorate(layer, optimizer, "O2", "bfloat16")
    layer(paddle.ones([1, 2], "bfloat16")).backward()
    optimizer.step()
    for state in (layer.state_dict(), optimizer.state_dict(), paddle.amp.GradScaler().state_dict()):
        paddle.save(state, tmp_path / "ours")
        loaded = real.load(str(tmp_path / "ours"))
        assert "weight" not in state or loaded["weight"].dtype == real.bfloat16
        real.save(loaded, str(tmp_path / "theirs"))
        np.testing.assert_equal(
            *(paddle.load(tmp_path / name, return_numpy=True) for name in ("theirs", "ours"))
        )
    paddle.amp.GradScaler().load_state_dict(paddle.load(tmp_path / "theirs"))


SCHEDULES = [
    lambda lr: lr.NoamDecay(16, 5),
    lambda lr: lr.PiecewiseDecay([3, 6], [0.1, 0.2, 0.3]),
    lambda lr: lr.PolynomialDecay(0.1, 7, power=0.9),
    lambda lr: lr.PolynomialDecay(0.1, 7, cycle=True),
    lambda lr: lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 8, 0.01), 4, 0.0, 0.1),
    lambda lr: lr.CosineAnnealingDecay(0.1, 6),
    lambda lr: lr.ExponentialDecay(0.1, 0.9),
    lambda lr: lr.StepDecay(0.1, 3),
    lambda lr: lr.MultiStepDecay(0.1, [2, 9]),
    lambda lr: lr.LambdaDecay(0.1, lambda epoch: 1 / (epoch + 1)),
    lambda lr: lr.OneCycleLR(0.1, 30),
    lambda lr: lr.OneCycleLR(0.1, 30, anneal_strategy="linear", three_phase=True),
    *(
        lambda lr, mode=mode: lr.CyclicLR(0.01, 0.1, 3, 5, mode, 0.9)
        for mode in ("triangular", "triangular2", "exp_range")
    ),
    lambda lr: lr.ReduceOnPlateau(0.1, patience=1, cooldown=2),
]


@pytest.mark.parametrize("make", SCHEDULES)
def test_schedule_agrees_with_paddle(real, make):
    ours, theirs = make(paddle.optimizer.lr), make(real.optimizer.lr)
    for step in range(25):
        assert ours() == pytest.approx(theirs(), rel=1e-9, abs=1e-15), step
        for schedule in (ours, theirs):
            schedule.step(*[abs(step - 4.0)] * hasattr(schedule, "patience"))
    assert ours.state_dict().keys() == theirs.state_dict().keys()
