"""Saving the repro of each op that a piece of code runs, and running it."""

import runpy
import sys
from contextlib import contextmanager

import numpy as np

import simamp
from simamp import paddle
from simamp.compare.alignment import Call
from simamp.compare.repro import save_repro
from simamp.engine.events import OpEvent
from tests.ops.samples import weighted_total

OPTIMIZERS = {
    "SGD": {},
    "Momentum": {"use_nesterov": True, "weight_decay": 0.25},
    "Adam": {"beta1": 0.8, "amsgrad": True},
    "AdamW": {"weight_decay": 0.125},
    "RMSProp": {"momentum": 0.5, "centered": True},
    "Adadelta": {},
    "Adagrad": {},
    "Adamax": {},
    "Lamb": {},
    "NAdam": {},
    "RAdam": {},
    "Rprop": {},
    "ASGD": {},
}


@contextmanager
def listening(machine, events):
    machine.listeners.append(lambda event: isinstance(event, OpEvent) and events.append(event))
    yield
    machine.listeners.pop()


def events_of(work, device):
    events = []
    with simamp.simulate(device) as machine, listening(machine, events):
        work()
    return events


def sample_events(sample, device, dtype="float32"):
    """Those of its call and of its gradients, without the ops that weigh its results."""
    forward, backward = [], []
    with simamp.simulate(device) as machine:
        inputs = [paddle.to_tensor(x, stop_gradient=False) for x in sample.arrays(dtype)]
        with listening(machine, forward):
            results = sample.results(paddle, *inputs)
        if (total := weighted_total(paddle, results)) is not None:
            with listening(machine, backward):
                total.backward()
    ran = {id(event.op) for event in forward}
    return forward + [event for event in backward if id(getattr(event.op, "of", None)) in ran]


def training(optimizer, level="O1", steps=2):
    """A few steps of a Linear under AMP, with loss scaling."""
    model = paddle.nn.Linear(8, 4)
    stepper = getattr(paddle.optimizer, optimizer)(
        0.01, parameters=model.parameters(), **OPTIMIZERS[optimizer]
    )
    if level == "O2":
        model, stepper = paddle.amp.decorate(model, stepper, level=level)
    scaler = paddle.amp.GradScaler(init_loss_scaling=128)
    for _ in range(steps):
        with paddle.amp.auto_cast(level=level):
            y = model(paddle.rand([5, 8]))
            loss = (y * y).mean()
        scaler.scale(loss).backward()
        scaler.step(stepper)
        scaler.update()
        stepper.clear_grad()


def save(folder, first, second):
    """Each side is a list of events."""
    save_repro((Call(tuple(first), "", 0), Call(tuple(second), "", 0)), ("A", "B"), folder)


def loaded(folder, p):
    """The script's globals, with `p` as its paddle."""
    before = sys.modules.get("paddle")
    sys.modules["paddle"] = p
    try:
        return runpy.run_path(str(folder / "repro.py"))
    finally:
        sys.modules.pop("paddle")
        if before is not None:
            sys.modules["paddle"] = before


def verdicts(folder, device, ways=slice(None)):
    """What the script says of each way and each side, on a simulated device."""
    with simamp.simulate(device):
        script = loaded(folder, paddle)
        results = [way() for _, way in script["WAYS"][ways]]
        return [script["verdict"](y, side) for y in results for side in script["SIDES"]]


def assert_close_on(real, folder):
    """Within the tolerance of the other oracle tests."""
    script = loaded(folder, real)
    stored, outputs = script["RESULTS"], script["WAYS"][0][1]()
    pairs = [(y, stored.get(f"first_y{slot}")) for slot, y in enumerate(outputs)]
    pairs = [(y.numpy(), expected) for y, expected in pairs if y is not None]
    pairs = [
        (y, expected)
        for y, expected in pairs
        if expected is not None and (y.size or not expected.size)
    ]
    assert pairs
    for y, expected in pairs:
        assert y.dtype == expected.dtype
        np.testing.assert_allclose(y.ravel(), expected.ravel(), rtol=2e-5, atol=5e-6)
