"""What is done with a model: a step on real Paddle, and the steps and the comparison here."""

import random
import time

import numpy as np
import paddle

from tools.isolation import described

#: Models with more parameters are stepped, and not compared.
MOST_COMPARED = 4_000_000


def built(way):
    paddle.seed(0)
    random.seed(0)
    np.random.seed(0)
    with paddle.utils.unique_name.guard():
        return way()


def tensors_in(outputs):
    if isinstance(outputs, dict):
        outputs = list(outputs.values())
    if isinstance(outputs, list | tuple):
        return [tensor for output in outputs for tensor in tensors_in(output)]
    return [outputs] if isinstance(outputs, paddle.Tensor) and not outputs.stop_gradient else []


def loss_of(outputs):
    """Any but a scalar is weighed at random, since a normalized output has a constant norm."""
    weights = np.random.default_rng(1)
    return sum(
        (
            x.astype("float32") * paddle.to_tensor(weights.uniform(0.5, 1.5, x.shape), "float32")
        ).mean()
        for x in outputs
    )


def step(model, run, level=None):
    """Whether the weights were updated. The scaler skips a step whose gradients overflow."""
    model.train()
    optimizer = paddle.optimizer.SGD(1e-6, parameters=model.parameters())
    if level == "O2":
        paddle.amp.decorate(model, optimizer, level=level)
    scaler = paddle.amp.GradScaler(bool(level), 1.0, decr_every_n_nan_or_inf=1)
    with paddle.amp.auto_cast(bool(level), level=level or "O1"):
        outputs = tensors_in(run())
    loss = loss_of(outputs)
    scaler.scale(loss).backward()
    assert any(p.grad is not None for p in model.parameters()), "no parameter has a gradient"
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad(set_to_zero=False)
    return not level or bool(scaler.state_dict()["scale"] >= 1)


def outputs_and_gradients(model, run):
    """In evaluation mode, where nothing is dropped at random."""
    model.eval()
    np.random.seed(0)
    outputs = tensors_in(run())
    loss_of(outputs).backward()
    gradients = [
        np.zeros(p.shape) if p.grad is None else p.grad.numpy() for p in model.parameters()
    ]
    model.clear_gradients()
    groups = {"outputs": [x.numpy() for x in outputs], "gradients": gradients}
    return {
        name: np.concatenate([*map(np.ravel, group)], dtype="f4") for name, group in groups.items()
    }


def _require_pixels(layer, inputs, output):
    assert 0 not in output.shape[2:], "the image is too small"


def on_paddle(ways, arrays):
    """Finds the first way that steps, and saves what a small model computes."""
    failure = {"error": "it has no config"}
    for index, way in enumerate(ways):
        started = time.process_time()
        try:
            model, run = built(way)
            for layer in model.sublayers():
                if isinstance(layer, paddle.nn.Conv2D):
                    layer.register_forward_post_hook(_require_pixels)
            step(model, run)
        except Exception as error:
            failure = described(error)
            continue
        size = sum(int(np.prod(p.shape)) for p in model.parameters())
        result = {"way": index, "parameters": size, "cost": time.process_time() - started}
        if size <= MOST_COMPARED:
            try:
                found = outputs_and_gradients(model, run)
            except Exception as error:
                return result | {"uncompared": described(error)["error"]}
            np.savez(arrays, *(x.numpy() for x in model.state_dict().values()), **found)
        return result
    return failure


def on_simamp(way, arrays):
    model, run = built(way)
    result = {}
    if arrays.exists():
        theirs = np.load(arrays)
        for index, tensor in enumerate(model.state_dict().values()):
            tensor.set_value(theirs[f"arr_{index}"])
        ours = outputs_and_gradients(model, run)
        result = {name: distance(ours[name], theirs[name]) for name in ours}
    return result | {level: step(model, run, level) for level in ("O1", "O2")}


def distance(ours, theirs):
    """The norm of the difference, relative to that of Paddle's."""
    ours, theirs = ours.astype("f8"), theirs.astype("f8")
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def warm_up():
    """So that each fork finds the kernels loaded."""
    nn = paddle.nn
    step(wide := nn.Linear(2048, 2048), lambda: wide(paddle.randn([64, 2048])), "O1")
    layers = nn.Conv2D(8, 64, 3), nn.BatchNorm2D(64), nn.Conv2D(64, 64, 3, groups=64), nn.GELU()
    model = nn.Sequential(
        *layers, nn.MaxPool2D(2), nn.Linear(14, 64), nn.LayerNorm(64), nn.Softmax()
    )
    for level in (None, "O1", "O2"):
        step(model, lambda: model(paddle.randn([2, 8, 32, 32])), level)
