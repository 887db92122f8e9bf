"""Training steps and single ops: against real Paddle, recorded, and at ten times the size."""

import os
from pathlib import Path

from timing import best, in_a_fresh_process, report, with_each_kernel_set
from workloads import MODELS, training_step

import simamp
from simamp import paddle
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


def step_time(name, repeats=3, **options):
    with simamp.simulate("a100"):
        return best(training_step(paddle, name, amp=True, **options), repeats)


def recording_ratio(name):
    """Checking records in the same way, and then compares two files."""
    with simamp.simulate("a100") as machine, open(os.devnull, "wb") as sink:
        step = training_step(paddle, name, amp=True)
        recorder = Recorder(sink, new_header(machine.device, Path(), seed=0))
        plain = best(step)
        with machine.listening(recorder):
            return best(step) / plain


def dispatch_time(p):
    x = p.to_tensor([1.0, 2.0], stop_gradient=False)
    return best(lambda: [x + x for _ in range(2000)])


def against_paddle():
    import paddle as real

    for name in MODELS:
        peer = best(training_step(real, name, amp=False))
        report(
            f"{name} step: time against Paddle's",
            *with_each_kernel_set(lambda n=name, p=peer: step_time(n) / p),
        )
    for name in MODELS:
        report(
            f"{name} step: recorded against plain",
            *with_each_kernel_set(lambda n=name: recording_ratio(n)),
        )
    report(
        "one tiny op: time against Paddle's",
        *with_each_kernel_set(lambda: dispatch_time(paddle) / dispatch_time(real)),
    )
    imports = [
        min(in_a_fresh_process(code)[0] for _ in range(3))
        for code in (
            "from simamp import paddle",
            "import paddle",
            "import ml_dtypes",
            "import numpy",
        )
    ]
    report("import: time against Paddle's", imports[0] / imports[1])
    report(
        "the same without ml_dtypes' own start-up",
        (imports[0] - imports[2] + imports[3]) / imports[1],
    )

    def peak(setup, amp):
        return in_a_fresh_process(RUN.format(setup=setup, name="resnet18", amp=amp, steps=2))[1]

    peer = peak("import paddle", False)
    report(
        "resnet18 step: peak memory against Paddle's",
        *with_each_kernel_set(lambda: peak("from simamp import paddle", True) / peer),
    )


def scaling():
    for title, scale in (("subnormal gradients", 2.0**-8), ("inf and NaN gradients", 2.0**40)):
        ratios = with_each_kernel_set(
            lambda s=scale: step_time("transformer", loss_scale=s) / step_time("transformer")
        )
        report(f"transformer step with {title}, against ordinary", *ratios)
    for name in MODELS:
        report(
            f"{name}: time at ten times the batch",
            *with_each_kernel_set(lambda n=name: step_time(n, 1, batch=10) / step_time(n)),
        )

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
