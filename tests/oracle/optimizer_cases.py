"""A script that trains with each optimizer, and leaves every recording in recordings.json."""

import io
import itertools
import json
import warnings
from pathlib import Path

import simamp
from simamp import paddle
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header

nn, lr = paddle.nn, paddle.optimizer.lr
OPTIMIZERS = {
    "SGD": {},
    "Momentum": {"use_nesterov": True},
    "Adam": {"beta1": 0.8},
    "AdamW": {"apply_decay_param_fun": lambda name: ".w_" in name},
    "RMSProp": {"momentum": 0.5, "centered": True},
    "Adadelta": {},
}
SETTINGS = {
    "plain": lambda weights: {},
    "norm clip, decay and schedule": lambda weights: {
        "learning_rate": lr.CosineAnnealingDecay(0.1, 5),
        "grad_clip": nn.ClipGradByGlobalNorm(0.5),
        "weight_decay": 0.1,
    },
    "groups": lambda weights: {
        "parameters": [
            {"params": weights[:1], "learning_rate": 0.5, "weight_decay": 0.2, "epsilon": 0.01},
            {"params": weights[1:], "grad_clip": nn.ClipGradByValue(0.1)},
        ],
    },
}
#: The arguments of `decorate`.
PRECISIONS = {
    "float32": {"level": "O1"},
    "master weights": {"level": "O2"},
    "float16": {"level": "O2", "master_weight": False},
}
#: Where Paddle's Python issues the same events as simamp's, but in another order.
REORDERED = {
    "amsgrad": ("Adam", lambda weights: {"amsgrad": True}),
    "merged Adam": ("Adam", lambda weights: {"use_multi_tensor": True}),
    "merged Momentum": ("Momentum", lambda weights: {"use_multi_tensor": True}),
}


def train(name, settings, precision):
    """The first step overflows, and the last follows a reload of the state."""
    model = nn.Sequential(nn.Linear(3, 2), nn.LayerNorm(2))
    weights = model.parameters()
    arguments = {"learning_rate": 0.1, "parameters": weights} | OPTIMIZERS[name] | settings(weights)
    optimizer = getattr(paddle.optimizer, name)(**arguments)
    paddle.amp.decorate(model, optimizer, **precision)
    scaler, x = paddle.amp.GradScaler(init_loss_scaling=4.0), paddle.randn([4, 3])
    for step, factor in enumerate([float("inf"), 1.0, 1.0]):
        with paddle.amp.auto_cast(level=precision["level"]):
            loss = scaler.scale(model(x)[:, 0].astype("float32").square().sum() * factor)
        loss.backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        if isinstance(optimizer._learning_rate, lr.LRScheduler):
            optimizer._learning_rate.step()
        if step == 1:
            state = optimizer.state_dict()
            optimizer.set_state_dict({k: x for k, x in state.items() if k != "master_weights"})
    return sorted(optimizer.state_dict())


def recording(device, *case):
    lines = io.BytesIO()
    with simamp.simulate(device) as machine:
        recorder = Recorder(lines, new_header(machine.device, Path(), seed=0))
        with machine.listening(recorder):
            names = train(*case)
    return [*lines.getvalue().decode().splitlines()[1:], *names]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    recordings = {
        ", ".join([name, settings, precision]): recording(
            "a100", name, SETTINGS[settings], PRECISIONS[precision]
        )
        for name, settings, precision in itertools.product(OPTIMIZERS, SETTINGS, PRECISIONS)
    }
    for title, case in REORDERED.items():
        recordings[title] = recording("a100", *case, PRECISIONS["master weights"])
    Path("recordings.json").write_text(json.dumps([paddle.optimizer.sgd.__file__, recordings]))
