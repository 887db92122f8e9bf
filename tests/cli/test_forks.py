"""The runs of a batch are forked from a server, and must behave as fresh processes do."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.test_environment import FAMILY, SIMAMP, soon, survivors
from tests.support import write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
]

RECORD = "record train.py --device a100,h100 -j1"
#: Leaves a line in `told` about its process, and then spoils what it can for later runs.
TELL = """
import json, os, signal, sys
import numpy as np
import paddle
paddle.ones([1])
print(json.dumps({
    "is_forked": "simamp.runner.fork_server" in sys.orig_argv,
    "address": id(None),
    "entropy": np.random.default_rng().random(),
    "same": {
        "hash": hash("text"),
        "drawn": np.random.rand(),
        "left": [hasattr(paddle, "left"), os.environ.get("LEFT")],
        "descriptors": len(os.listdir("/proc/self/fd")),
        "signals": [str(signal.getsignal(number)) for number in range(1, 32)],
        "wakeup": signal.set_wakeup_fd(-1),
        "stdin": sys.stdin.read(),
        "argv": sys.argv,
        "path": sys.path,
    },
}), file=open("told", "a"), flush=True)
paddle.left = os.environ["LEFT"] = "behind"
"""


def told():
    runs = [json.loads(line) for line in Path("told").read_text().splitlines()]
    Path("told").unlink()
    return runs


def test_a_forked_run_finds_what_a_fresh_one_does(simamp, monkeypatch):
    write(Path("train.py"), TELL)
    assert simamp(f"{RECORD} --seed 5")[0] == 0
    forked = told()
    monkeypatch.setenv("SIMAMP_FORK", "0")
    assert simamp("check -j1")[0] == 0
    fresh = told()
    assert [run["is_forked"] for run in forked + fresh] == [True] * 4 + [False] * 2
    assert [run["same"] for run in forked] == [fresh[0]["same"]] * 4
    assert len({run["entropy"] for run in forked}) == 4
    if fresh[0]["address"] != fresh[1]["address"]:  # The system may not randomize them.
        assert forked[0]["address"] != forked[1]["address"]


def test_only_runs_with_the_same_setting_share_a_server(simamp):
    write(Path("train.py"), TELL)
    assert simamp(RECORD)[0] == simamp("record train.py --device v100 --seed 1")[0] == 0
    recorded = told()
    assert [run["is_forked"] for run in recorded] == [True] * 4 + [False] * 2
    assert simamp("check -j1")[0] == 0
    checked = told()
    assert [run["is_forked"] for run in checked] == [True, True, False]
    assert [run["same"] for run in checked] == [run["same"] for run in recorded[::2]]


ENDINGS = {
    "exits": ("print('said'); sys.exit(7)", "it exited with status 7.\nsaid"),
    "is_killed": ("os.kill(os.getpid(), 15)", "it exited with status 143."),
    "loses_its_keeper": ("os.kill(os.getppid(), 9); time.sleep(9)", "exited with status 137."),
    "has_a_handler": ("atexit.register(lambda: 1 / 0)", "exit handler raised ZeroDivisionError"),
    "has_a_finalizer": ("import late", "fill_constant ran while Python was shutting down"),
}


def test_each_way_of_failing_is_told_as_for_a_fresh_process(simamp):
    late = "import paddle\nclass A:\n    def __del__(self, ones=paddle.ones): ones([7])\na = A()"
    write(Path("late.py"), late)
    for name, (ending, _) in ENDINGS.items():
        write(
            Path(f"{name}.py"), f"import atexit, os, sys, time, paddle\npaddle.ones([1])\n{ending}"
        )
    status, output = simamp(f"record -j2 {' '.join(f'{name}.py' for name in ENDINGS)}")
    reports = output.split(" failed on a100: ")[1:]
    assert (status, "Exception ignored in: <generator" in output) == (2, False)
    for report, (_, message) in zip(reports, ENDINGS.values(), strict=True):
        assert message in report


def test_a_server_that_cannot_start_leaves_the_work_to_fresh_processes(simamp, monkeypatch):
    fails = "import os, sys\nif 'simamp.runner.fork_server' in sys.orig_argv: os._exit(1)"
    write(Path("train.py"), TELL)
    assert simamp(RECORD)[0] == 0
    told()
    monkeypatch.setenv("PYTHONPATH", str(write(Path("site/sitecustomize.py"), fails).parent), ":")
    assert simamp("check")[0] == 0
    assert [run["is_forked"] for run in told()] == [False, False]


def test_a_forked_scripts_processes_end_with_it(simamp):
    write(Path("train.py"), f"{FAMILY}\nimport paddle\npaddle.ones([1])")
    assert (simamp(f"{RECORD} -- 0")[0], survivors()) == (0, [])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_batch_leaves_no_script_keeper_or_server(simamp, how):
    ancestors = "os.getppid(), open(f'/proc/{os.getppid()}/stat').read().split()[3], "
    write(Path("train.py"), FAMILY.replace("print(", f"print({ancestors}"))
    with subprocess.Popen([*SIMAMP, *RECORD.split(), "--", "200"]) as process:
        assert soon(Path("pids").exists)
        assert str(process.pid) not in survivors()
        process.send_signal(how)
    assert soon(lambda: not survivors())
