"""With `fork` and `resource` taken away, as on Windows, only running a script is refused."""

import subprocess
import sys

import pytest

from tests.support import write

pytestmark = pytest.mark.slow

LAUNCHER = """
import os, runpy, sys
vars(os).pop("fork", None)
sys.modules["resource"] = None
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""
TEST = "from simamp import paddle\ndef test_ones(simamp_golden): paddle.ones([1])"


@pytest.mark.parametrize(
    ("line", "status", "text"),
    [
        ("simamp devices", 0, "xpu2"),
        ("simamp run test_it.py", 2, "simamp: running a script needs a POSIX system"),
        ("pytest --simamp-update", 0, "1 passed"),
    ],
)
def test_commands(tmp_path, line, status, text):
    write(tmp_path / "test_it.py", TEST)
    command = [sys.executable, "-c", LAUNCHER, *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    output = result.stdout + result.stderr
    assert (result.returncode, text in output) == (status, True), output
