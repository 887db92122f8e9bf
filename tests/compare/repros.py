"""Saving the repro of each op that a piece of code runs, and running it."""

import runpy
import sys
from unittest import mock

import simamp
from simamp import paddle
from simamp.compare.alignment import Call
from simamp.compare.repro import save_repro
from simamp.engine.events import OpEvent
from tests.ops.samples import weighted_total


def events_of(work, device):
    events = []
    with simamp.simulate(device) as machine:
        machine.listeners.append(events.append)
        work()
    return [event for event in events if isinstance(event, OpEvent)]


def sample_events(sample, device, dtype="float32"):
    """Those of its call and of its gradients, without the ops that weigh its results."""
    events = []
    with simamp.simulate(device) as machine:
        inputs = [paddle.to_tensor(x, stop_gradient=False) for x in sample.arrays(dtype)]
        machine.listeners.append(events.append)
        results = sample.results(paddle, *inputs)
        machine.listeners.remove(events.append)
        ran = [event.op for event in events if isinstance(event, OpEvent)]
        total = weighted_total(paddle, results)
        if total is not None:
            machine.listeners.append(events.append)
            total.backward()
    return [
        event
        for event in events
        if isinstance(event, OpEvent) and any(getattr(event.op, "of", event.op) is op for op in ran)
    ]


def save(folder, first, second):
    """Each side is a list of events."""
    save_repro((Call(tuple(first), "", 0), Call(tuple(second), "", 0)), ("A", "B"), folder)


def verdicts(folder, p):
    """What the script says of each way and each side, with `p` as its paddle."""
    with mock.patch.dict(sys.modules, paddle=p):
        script = runpy.run_path(str(folder / "repro.py"))
    results = [way() for _, way in script["WAYS"]]
    return [script["verdict"](y, side) for y in results for side in script["SIDES"]]
