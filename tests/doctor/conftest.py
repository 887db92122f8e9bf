import json
import runpy
import sys
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

import simamp
from simamp.device import find_device
from simamp.device.overrides import with_overrides
from simamp.doctor.diagnosis import diagnose
from simamp.doctor.examination import Scope
from simamp.doctor.examiner import examining
from simamp.engine.machine import Machine, running
from simamp.loading.alias import paddle_alias
from tests.support import run_simamp, write


@pytest.fixture
def examined(tmp_path):
    """Gives what the doctor sees of a function, which runs in this process."""

    def examine(program, device="a100"):
        with (
            simamp.simulate(device) as machine,
            examining(Scope(steps=1000), tmp_path / "report", machine) as examiner,
        ):
            program()
        return examiner.seen

    return examine


class Stopped(BaseException):
    """Stands in for the end of an examiner's process."""


def stop(status):
    raise Stopped


@pytest.fixture
def diagnosed(tmp_path, monkeypatch):
    """Gives the diagnosis of a script's path or text, with every run in this process."""

    def examine(job, scope, overrides):
        machine, report = Machine(with_overrides(job.device, overrides)), tmp_path / "report"
        np.random.seed(0)
        with running(machine), examining(scope, report, machine) as examiner:
            try:
                runpy.run_path(job.header.script, run_name="__main__")
            except (Stopped, SystemExit):
                pass
            except Exception as error:
                examiner.seen.failure = repr(error)
        return msgspec.msgpack.decode(report.read_bytes(), type=type(examiner.seen))

    def run(script, device="a100", *arguments):
        path = write(tmp_path / "train.py", script) if isinstance(script, str) else script
        job = SimpleNamespace(header=SimpleNamespace(script=str(path)), device=find_device(device))
        monkeypatch.setattr(sys, "argv", [str(path), *arguments])
        with paddle_alias():
            return diagnose(job, job.device, 20, lambda progress: None)

    monkeypatch.setattr("simamp.doctor.examiner._leave", stop)
    monkeypatch.setattr("simamp.doctor.remedies.examine", examine)
    return run


@pytest.fixture
def doctor(tmp_path):
    """Gives the command's JSON for a script's path or text, having checked its status."""

    def run(script, *options):
        path = write(tmp_path / "train.py", script) if isinstance(script, str) else script
        result = run_simamp("doctor", path, "--json", *options, cwd=tmp_path)
        assert result.returncode in (0, 1), result.stderr
        report = json.loads(result.stdout)
        assert result.returncode == bool(report["findings"])
        return report

    return run
