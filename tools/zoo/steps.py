"""What is done with a model: a step on real Paddle, and the steps and the comparison here."""

import random
import re
import time

import numpy as np
import paddle
from paddle import nn

from tools.isolation import described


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


def outputs_and_gradients(model, run, mode, seed=0):
    """In "eval" mode, or in "train" mode but for the layers that normalize a batch or drop."""
    getattr(model, mode)()
    for layer in model.sublayers():
        if re.search("BatchNorm|Drop", type(layer).__name__):
            layer.eval()
    paddle.seed(seed)
    np.random.seed(0)
    model.clear_gradients(set_to_zero=False)
    outputs = tensors_in(run())
    loss_of(outputs).backward()
    gradients = [
        np.zeros(p.shape) if p.grad is None else p.grad.numpy() for p in model.parameters()
    ]
    model.clear_gradients(set_to_zero=False)
    groups = {"outputs": [x.numpy() for x in outputs], "gradients": gradients}
    return {
        name: np.concatenate([*map(np.ravel, group)], dtype="f4") for name, group in groups.items()
    }


def set_weights(model, weights):
    for tensor, values in zip(model.state_dict().values(), weights, strict=True):
        tensor.set_value(values)


def _require_room(layer, inputs):
    """Paddle's CPU kernels let an unpadded window overhang a tiny image. No real run does that."""
    is_pool = hasattr(layer, "ksize")
    window, pad = (layer.ksize, layer.padding) if is_pool else (layer._kernel_size, layer._padding)
    if not isinstance(pad, str) and not np.any(pad) and not getattr(layer, "ceil_mode", False):
        assert np.all(np.array(inputs[0].shape[2:]) >= window), "the image is too small"


def on_paddle(ways, index, arrays, most_compared):
    """Steps one of the ways, and saves what a small model computes."""
    started = time.process_time()
    model, run = built(ways[index])
    for layer in model.sublayers():
        if isinstance(layer, nn.Conv2D | nn.MaxPool2D | nn.AvgPool2D):
            layer.register_forward_pre_hook(_require_room)
    weights = [np.array(x.numpy()) for x in model.state_dict().values()]
    step(model, run)
    size = sum(int(np.prod(p.shape)) for p in model.parameters())
    result = {"way": index, "parameters": size, "cost": time.process_time() - started}
    return result | (_reference(model, run, weights, arrays) if size <= most_compared else {})


def _reference(model, run, weights, arrays):
    """Saves what Paddle computes, and tells how far that moves with the weights' last bits."""
    for mode in ("eval", "train"):
        try:
            set_weights(model, weights)
            found = outputs_and_gradients(model, run, mode)
            assert all(np.isfinite(x).all() for x in found.values()), "it is not finite"
            again = outputs_and_gradients(model, run, mode, seed=1)
            assert np.array_equal(found["outputs"], again["outputs"]), "it is random"
        except Exception as error:
            reason = described(error)["error"]
            continue
        np.savez(arrays, *weights, **found, mode=mode)
        set_weights(model, map(_nudged, weights))
        return {"noise": distances(outputs_and_gradients(model, run, mode), found)}
    return {"uncompared": reason}


def _nudged(x):
    """Each float32 moves by about its last bit, up or down."""
    if x.dtype != np.float32:
        return x
    signs = np.random.default_rng(0).integers(0, 2, x.shape, np.int8) * 2 - 1
    return np.asarray(x + x * np.float32(2**-23) * signs, x.dtype)


def on_simamp(way, arrays):
    model, run = built(way)
    result = {}
    if arrays.exists():
        theirs = np.load(arrays)
        set_weights(model, (theirs[name] for name in theirs if name.startswith("arr_")))
        result = distances(outputs_and_gradients(model, run, str(theirs["mode"])), theirs)
    return result | {level: step(model, run, level) for level in ("O1", "O2")}


def distances(ours, theirs):
    return {name: distance(ours[name], theirs[name]) for name in ours}


def distance(ours, theirs):
    """The norm of the difference, relative to that of Paddle's."""
    ours, theirs = ours.astype("f8"), theirs.astype("f8")
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def warm_up():
    """So that each fork finds the kernels loaded."""
    step(wide := nn.Linear(2048, 2048), lambda: wide(paddle.randn([64, 2048])), "O1")
    layers = nn.Conv2D(8, 64, 3), nn.BatchNorm2D(64), nn.Conv2D(64, 64, 3, groups=64), nn.GELU()
    model = nn.Sequential(
        *layers, nn.MaxPool2D(2), nn.Linear(14, 64), nn.LayerNorm(64), nn.Softmax()
    )
    for level in (None, "O1", "O2"):
        step(model, lambda: model(paddle.randn([2, 8, 32, 32])), level)
