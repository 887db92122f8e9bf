"""Measuring, and printing ratios."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

_INSTALLED = ["numpy", "numba"] if find_spec("numba") else ["numpy"]
#: A column for each. `SIMAMP_KERNELS` picks one.
KERNELS = [os.environ["SIMAMP_KERNELS"]] if os.environ.get("SIMAMP_KERNELS") else _INSTALLED
_LONG = 0.2  # seconds


def best(function, repeats=5, clock=time.process_time):
    """The shortest of a few calls, after one that warms caches."""
    function()
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def ratio(function, peer, seconds=2.0, clock=time.process_time):
    """The shortest time of one over that of the other.

    They take turns, so that a slow spell of the machine falls on both. With numba there are at
    least two turns, since the first may be spent compiling.
    """
    turns, end = [], time.perf_counter() + seconds
    least = 2 if os.environ.get("SIMAMP_KERNELS") == "numba" else 1
    while len(turns) < least or time.perf_counter() < end:
        turns.append([_warm_time(side, clock) for side in (function, peer)])
    ours, theirs = map(min, zip(*turns, strict=True))
    return ours / theirs


def _warm_time(function, clock):
    """A short call is timed again, since the other side has just emptied the CPU's caches."""
    start = clock()
    function()
    if (seconds := clock() - start) > _LONG:
        return seconds
    start = clock()
    function()
    return clock() - start


def report_ratio(title, function, peer, **options):
    report(title, *with_each_kernel_set(lambda: ratio(function, peer, **options)))


@contextmanager
def environment(**variables):
    with mock.patch.dict(os.environ, variables):
        yield


def with_each_kernel_set(measure):
    results = []
    for choice in KERNELS:
        with environment(SIMAMP_KERNELS=choice):
            results.append(measure())
    return results


def in_a_fresh_process(code):
    """The CPU seconds and the peak resident memory of a process that runs `code`."""
    # Linux only. `ru_maxrss` would start from this process's own peak.
    told = f"{code}\nimport time\nprint(time.process_time(), open('/proc/self/status').read())"
    output = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", told], cwd=Path(__file__).parent, text=True
    )
    return float(output.split()[0]), int(output.partition("VmHWM:")[2].split()[0])


def report(title, *ratios):
    print(f"  {title:<66}" + "".join(f"{ratio:>9.3g}" for ratio in ratios), flush=True)
