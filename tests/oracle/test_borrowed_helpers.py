"""Paddle's own `nn.utils`, `vision.transforms` and `metric` give on simamp what they do on it."""

import random

import numpy as np
import pytest

import simamp
from simamp import paddle

Image = pytest.importorskip("PIL.Image")


def numbers(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype("float32")


def agree(real, observe, *arguments):
    def seen(p):
        random.seed(1)
        np.random.seed(1)
        return [np.array(value) for value in observe(p, *arguments)]

    with simamp.simulate("cpu"):
        ours = seen(paddle)
    for mine, theirs in zip(ours, seen(real), strict=True):
        assert (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=1e-5)


def layer_of(p, kind):
    layer = p.nn.Linear(3, 4) if kind == "linear" else p.nn.Conv2D(2, 4, 3)
    for seed, parameter in enumerate(layer.parameters()):
        parameter.set_value(numbers(*parameter.shape, seed=seed))
    return layer


def backward(p, layer):
    y = layer(p.to_tensor(numbers(5, 3) if layer.weight.ndim == 2 else numbers(1, 2, 4, 3)))
    (y * y).sum().backward()
    return [y, *(x.grad for _, x in sorted(layer.named_parameters()) if x.trainable)]


@pytest.mark.parametrize("kind", ["linear", "conv"])
@pytest.mark.parametrize("dim", [0, 1, None])
def test_weight_norm(real, kind, dim):
    def observe(p):
        layer = p.nn.utils.weight_norm(layer_of(p, kind), dim=dim)
        return [*backward(p, layer), p.nn.utils.remove_weight_norm(layer).weight]

    agree(real, observe)


@pytest.mark.parametrize("kind", ["linear", "conv"])
def test_spectral_norm(real, kind):
    def observe(p):
        layer = p.nn.utils.spectral_norm(layer_of(p, kind), n_power_iterations=2)
        for vector in (layer.weight_u, layer.weight_v):
            vector.set_value(numbers(*vector.shape))
        return [*backward(p, layer), layer.weight_u]

    agree(real, observe)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("clip_grad_norm_", (1.0,)),
        ("clip_grad_norm_", (1.0, 1)),
        ("clip_grad_norm_", (1.0, float("inf"), True)),
        ("clip_grad_value_", (0.5,)),
    ],
)
def test_clipping(real, function, arguments):
    def observe(p):
        layer = layer_of(p, "linear")
        backward(p, layer)
        norm = getattr(p.nn.utils, function)(layer.parameters(), *arguments)
        return [0 if norm is None else norm, layer.weight.grad, layer.bias.grad]

    agree(real, observe)


def test_parameters_as_a_vector(real):
    def observe(p):
        layer = layer_of(p, "conv")
        vector = p.nn.utils.parameters_to_vector(layer.parameters())
        p.nn.utils.vector_to_parameters(vector * 2, layer.parameters())
        return [vector, vector.stop_gradient, *layer.parameters(), *backward(p, layer)]

    agree(real, observe)


TRANSFORMS = {
    "BrightnessTransform": (0.4,), "CenterCrop": (4,), "ColorJitter": (0.4, 0.4, 0.4, 0.2),
    "ContrastTransform": (0.4,), "Grayscale": (), "HueTransform": (0.2,),
    "Normalize": ([0.5] * 3, [0.2] * 3), "Pad": (2,), "RandomAffine": (20,), "RandomCrop": (4,),
    "RandomErasing": (1.0,), "RandomHorizontalFlip": (1.0,), "RandomPerspective": (1.0,),
    "RandomResizedCrop": (4,), "RandomRotation": (30,), "RandomVerticalFlip": (1.0,),
    "Resize": ((5, 9),), "SaturationTransform": (0.4,), "ToTensor": (), "Transpose": (),
}  # fmt: skip


@pytest.mark.parametrize("form", ["pil", "numpy", "tensor"])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(real, name, form):
    if form == "numpy":
        pytest.importorskip("cv2")
    pixels = np.random.RandomState(0).randint(0, 256, (8, 8, 3)).astype("uint8")

    def observe(p):
        image = {
            "pil": Image.fromarray(pixels),
            "numpy": pixels.copy(),
            "tensor": p.to_tensor(pixels.transpose(2, 0, 1).astype("float32") / 255),
        }[form]
        options = {"data_format": "HWC"} if name == "Normalize" and form != "tensor" else {}
        return [getattr(p.vision.transforms, name)(*TRANSFORMS[name], **options)(image)]

    agree(real, observe)


def test_metrics(real):
    scores, labels = numbers(12, 5), np.arange(12).reshape(12, 1) % 5

    def observe(p):
        x, y = p.to_tensor(scores), p.to_tensor(labels)
        accuracy = p.metric.Accuracy(topk=(1, 3))
        accuracy.update(accuracy.compute(x, y))
        positive, truth = p.nn.functional.sigmoid(x[:, :1]), y % 2
        precision, recall, auc = p.metric.Precision(), p.metric.Recall(), p.metric.Auc()
        precision.update(positive, truth)
        recall.update(positive, truth)
        auc.update(p.concat([1 - positive, positive], 1), truth)
        totals = [metric.accumulate() for metric in (accuracy, precision, recall, auc)]
        return [*totals, p.metric.accuracy(x, y, k=2)]

    agree(real, observe)


def test_distributions(real):
    def observe(p):
        x, normal = p.to_tensor(numbers(3)), p.distribution.Normal(0.5, 2.0)
        return [normal.log_prob(x), normal.entropy(), p.distribution.Uniform(-2.0, 2.0).probs(x)]

    agree(real, observe)


def test_recompute(real):
    def observe(p):
        layer, x = layer_of(p, "linear"), p.to_tensor(numbers(5, 3), stop_gradient=False)
        y = p.distributed.fleet.utils.recompute(layer, x)
        (y * y).sum().backward()
        return [y, x.grad, layer.weight.grad]

    agree(real, observe)
