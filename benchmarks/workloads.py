"""The training steps that are measured. `p` is simamp's paddle, or the real one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    build: Callable
    #: Of the inputs. There is a label for each image, or for each vector of features.
    shape: tuple[int, ...]
    classes: int
    dtype: str = "float16"


def _mlp(p):
    return p.nn.Sequential(p.nn.Linear(784, 256), p.nn.ReLU(), p.nn.Linear(256, 10))


def _encoder(p, width, heads, **options):
    layer = p.nn.TransformerEncoderLayer(width, heads, 4 * width, **options)
    return p.nn.TransformerEncoder(layer, 2)


SMALL = {
    "mlp": Workload(_mlp, (64, 784), 10),
    "transformer": Workload(lambda p: _encoder(p, 128, 4), (8, 32, 128), 128),
    "resnet18": Workload(lambda p: p.vision.models.resnet18(num_classes=10), (8, 3, 32, 32), 10),
}
REAL_SIZE = {
    "resnet50": Workload(lambda p: p.vision.models.resnet50(), (2, 3, 224, 224), 1000),
    "mobilenet": Workload(lambda p: p.vision.models.mobilenet_v3_small(), (4, 3, 224, 224), 1000),
    "bert": Workload(
        lambda p: _encoder(p, 768, 12, activation="gelu"), (4, 128, 768), 768, "bfloat16"
    ),
}
WORKLOADS = SMALL | REAL_SIZE


def training_step(p, name, *, amp, batch=1, loss_scale=1024.0, wrap=lambda model: model):
    """With `amp`, a full O1 step with a scaler. Without it, a plain float32 step."""
    build, shape, classes, dtype = WORKLOADS[name]
    shape = (batch * shape[0], *shape[1:])
    model, random = wrap(build(p)), np.random.default_rng(0)
    inputs = p.to_tensor(random.standard_normal(shape, np.float32))
    labels = p.to_tensor(random.integers(0, classes, shape[:1] if len(shape) == 4 else shape[:-1]))
    optimizer = p.optimizer.AdamW(1e-4, parameters=model.parameters())
    scaler = p.amp.GradScaler(amp, loss_scale, use_dynamic_loss_scaling=False)

    def step():
        with p.amp.auto_cast(amp, dtype=dtype):
            loss = p.nn.functional.cross_entropy(model(inputs), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()

    return step
