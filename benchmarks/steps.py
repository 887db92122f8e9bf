"""Training steps and single ops: against real Paddle, recorded, and at ten times the size."""

import io
from functools import partial
from pathlib import Path

from timing import in_a_fresh_process, report, report_ratio, with_each_kernel_set
from workloads import SMALL, WORKLOADS, training_step

from simamp import paddle
from simamp.engine.machine import current_machine
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header

RUN = """
import workloads
{setup}
step = workloads.training_step(paddle, {name!r}, amp={amp})
for _ in range({steps}):
    step()
"""
RECORDING = """
import os, pathlib
from simamp import paddle
from simamp.engine.machine import current_machine
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header
machine = current_machine()
header = new_header(machine.device, pathlib.Path(), seed=0)
machine.listeners.append(Recorder(open(os.devnull, "wb"), header))
"""


def step(name, **options):
    return training_step(paddle, name, amp=True, **options)


def recorded_step(name):
    """Checking records in the same way, and then compares two files."""
    machine, plain = current_machine(), step(name)
    header = new_header(machine.device, Path(), seed=0)

    def recorded():
        with machine.listening(Recorder(io.BytesIO(), header)):
            plain()

    return recorded


def tiny_ops(p):
    x = p.to_tensor([1.0, 2.0], stop_gradient=False)
    return lambda: [x + x for _ in range(2000)]


def against_paddle(name):
    import paddle as real

    peer = training_step(real, name, amp=False)
    peer()  # Its first step is slower, and a long workload may get only one turn.
    report_ratio(f"{name} step: time against Paddle's", step(name), peer, seconds=10)


def memory(name):
    """Of a process that takes two steps, since the optimizer's state is made in the first."""

    def peak(setup, amp):
        return in_a_fresh_process(RUN.format(setup=setup, name=name, amp=amp, steps=2))[1]

    peer = peak("import paddle", False)
    report(
        f"{name} step: peak memory against Paddle's",
        *with_each_kernel_set(lambda: peak("from simamp import paddle", True) / peer),
    )


def building():
    import paddle as real

    build = WORKLOADS["resnet50"].build
    report_ratio(
        "building resnet50: time against Paddle's", partial(build, paddle), partial(build, real)
    )


def overheads():
    import paddle as real

    for name in SMALL:
        report_ratio(f"{name} step: recorded against plain", recorded_step(name), step(name))
    report_ratio("one tiny op: time against Paddle's", tiny_ops(paddle), tiny_ops(real))
    imports = ("from simamp import paddle", "import paddle")
    turns = [[in_a_fresh_process(code)[0] for code in imports] for _ in range(5)]
    ours, theirs = map(min, zip(*turns, strict=True))
    report("import: time against Paddle's", ours / theirs)


def scaling():
    for title, scale in (("subnormal gradients", 2.0**-8), ("inf and NaN gradients", 2.0**40)):
        awkward, ordinary = step("transformer", loss_scale=scale), step("transformer")
        report_ratio(f"transformer step with {title}, against ordinary", awkward, ordinary)
    for name in SMALL:
        report_ratio(f"{name}: time at ten times the batch", step(name, batch=10), step(name))

    def recorded(steps):
        return in_a_fresh_process(RUN.format(setup=RECORDING, name="mlp", amp=True, steps=steps))

    runs = with_each_kernel_set(lambda: (recorded(200), recorded(20)))
    report(
        "recording 200 steps against 20: time, start-up included",
        *(long[0] / short[0] for long, short in runs),
    )
    report(
        "recording 200 steps against 20: peak memory", *(long[1] / short[1] for long, short in runs)
    )
