"""1,000 golden cases of about 20 ms under pytest: on two workers, and without the plugin."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import best, report

import simamp

CASES = 1000
WORK = """
from simamp import paddle

def work(rounds):
    x = paddle.randn([128, 128])
    with paddle.amp.auto_cast():
        for _ in range(rounds):
            paddle.matmul(x, x)
"""
TESTS = """
import pytest, simamp

@pytest.mark.parametrize("case", range({cases}))
def test_golden(simamp_golden, case):
    work({rounds})

@pytest.mark.parametrize("case", range({cases}))
def test_bare(case):
    with simamp.simulate():
        work({rounds})
"""


def plugin():
    namespace = {}
    exec(WORK, namespace)
    with simamp.simulate():
        rounds = round(0.02 / (best(lambda: namespace["work"](10)) / 10))
    with tempfile.TemporaryDirectory() as folder:

        def seconds(test, *options):
            start = time.perf_counter()
            command = [sys.executable, "-m", "pytest", "-q", f"test_cases.py::{test}", *options]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - start

        def record(rounds):
            (Path(folder) / "test_cases.py").write_text(
                WORK + TESTS.format(cases=CASES, rounds=rounds)
            )
            seconds("test_golden", "--simamp-update", "-n2")

        record(rounds)
        one, two = seconds("test_golden", "-n1"), seconds("test_golden", "-n2")
        # On short cases, where the difference is not lost in the noise of the work.
        record(1)
        added = seconds("test_golden") - seconds("test_bare")
    report("milliseconds a case", one / CASES * 1000)
    report("milliseconds that the plugin adds to a case", added / CASES * 1000)
    report("two workers against one, in wall time", one / two)
