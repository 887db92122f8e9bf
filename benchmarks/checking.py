"""`simamp check` on the repository's goldens, with forked processes and with fresh ones."""

import os
import subprocess
import sys
from pathlib import Path

from timing import environment, report, with_each_kernel_set


def cpu_seconds(fork):
    """Of the command, and of every process under it."""
    before = os.times()
    with environment(SIMAMP_FORK=fork):
        command = [sys.executable, "-m", "simamp", "check"]
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def checking():
    ratios = with_each_kernel_set(lambda: cpu_seconds("0") / cpu_seconds("1"))
    report("check of golden/, times as fast as with fresh processes", *ratios)
