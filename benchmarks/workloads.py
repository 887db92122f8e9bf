"""The training steps that are measured. `p` is simamp's paddle, or the real one."""

import numpy as np


def _mlp(p, batch):
    model = p.nn.Sequential(p.nn.Linear(784, 256), p.nn.ReLU(), p.nn.Linear(256, 10))
    return model, (64 * batch, 784), (64 * batch,), 10


def _transformer(p, batch):
    layer = p.nn.TransformerEncoderLayer(128, 4, 512)
    return p.nn.TransformerEncoder(layer, 2), (8 * batch, 32, 128), (8 * batch, 32), 128


def _resnet(p, batch):
    return p.vision.models.resnet18(num_classes=10), (8 * batch, 3, 32, 32), (8 * batch,), 10


MODELS = {"mlp": _mlp, "transformer": _transformer, "resnet18": _resnet}


def training_step(p, name, *, amp, batch=1, loss_scale=1024.0, wrap=lambda model: model):
    """With `amp`, a full O1 float16 step with a scaler. Without it, a plain float32 step."""
    model, shape, label_shape, classes = MODELS[name](p, batch)
    model, random = wrap(model), np.random.default_rng(0)
    inputs = p.to_tensor(random.standard_normal(shape, np.float32))
    labels = p.to_tensor(random.integers(0, classes, label_shape))
    optimizer = p.optimizer.AdamW(1e-4, parameters=model.parameters())
    scaler = p.amp.GradScaler(amp, loss_scale, use_dynamic_loss_scaling=False)

    def step():
        with p.amp.auto_cast(amp):
            loss = p.nn.functional.cross_entropy(model(inputs), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()

    return step
