"""Whole models against real Paddle, from our source and from the wheel's."""

import importlib.util
import sys

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.loading.alias import paddle_alias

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
                model.set_state_dict(paddle.load(f"{tmp_path}/weights"))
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
