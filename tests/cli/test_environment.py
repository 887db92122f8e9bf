"""The command as a process: failures of its surroundings, signals, and the terminal."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import write

pytestmark = pytest.mark.slow

SIMAMP = [sys.executable, "-m", "simamp"]
FAMILY = """
import os, subprocess, sys, time
child = subprocess.Popen(["sleep", "200"])
line = "sleep 200 >/dev/null & echo $!"
daemon = subprocess.check_output(line, shell=True, start_new_session=True)
with open("p", "w") as file:
    print(os.getpid(), child.pid, int(daemon), file=file)
os.rename("p", "pids")
time.sleep(int(sys.argv[1]))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/full")


def survivors():
    def lives(pid):
        try:
            return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return False

    return list(filter(lives, Path("pids").read_text().split()))


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@on_linux
def test_a_scripts_processes_end_with_it(simamp):
    write(Path("train.py"), FAMILY)
    assert (simamp("run train.py -- 0")[0], survivors()) == (0, [])


@on_linux
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_leaves_the_old_golden_and_no_process(simamp, how):
    golden = write(Path("golden/train/a100.jsonl"), "old")
    write(Path("train.py"), FAMILY)
    with subprocess.Popen([*SIMAMP, "record", "train.py", "--", "200"]) as process:
        assert soon(Path("pids").exists)
        process.send_signal(how)
    assert soon(lambda: not survivors())
    assert golden.read_text() == "old"


@on_linux
def test_a_script_reads_the_terminal_and_stops_at_ctrl_c(simamp):
    write(Path("train.py"), "assert input() == 'typed'\n" + FAMILY)
    ours, theirs = pty.openpty()
    # A session's leader takes the first terminal that it opens as its own.
    command = ["sh", "-c", f'exec "$@" <>{os.ttyname(theirs)}', "-", *SIMAMP, "run", "train.py"]
    with subprocess.Popen(
        [*command, "--", "200"],
        start_new_session=True,
        # A shell's background job, as the test run may be, ignores Ctrl-C and hands that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.write(ours, b"typed\n")
        assert soon(Path("pids").exists)
        os.write(ours, b"\x03")
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, survivors()) == (130, [])


@on_linux
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"$@" devices >/dev/full', "No space left"),
        ('ulimit -f 4; "$@" record train.py', "File too large"),
        ('ulimit -f 0; "$@" record train.py', "No usable temporary directory"),
        ('mkdir gone; cd gone; rmdir ../gone; "$@" check', "folder has been deleted"),
    ],
)
def test_a_failing_environment_gets_one_line(simamp, line, message):
    write(Path("train.py"), "import paddle\nfor _ in range(300): paddle.ones([8])")
    line = f"export PYTHONDONTWRITEBYTECODE=1; {line}"  # Or the limit may spoil the first imports'.
    done = subprocess.run(["sh", "-c", line, "-", *SIMAMP], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert message in done.stderr


def test_closed_streams_do_no_harm(simamp):
    line = '"$@" run train.py <&- >&- 2>&-'
    assert subprocess.run(["sh", "-c", line, "-", *SIMAMP]).returncode == 0


def test_an_unexpected_exception_does_not_mean_different(simamp, monkeypatch):
    monkeypatch.setattr("simamp.cli.devices.all_devices", lambda: 1 / 0)
    status, output = simamp("devices")
    assert (status, output.count("\n"), "ZeroDivisionError" in output) == (2, 1, True)
