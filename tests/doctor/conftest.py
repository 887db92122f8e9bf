import json

import pytest

import simamp
from simamp.doctor.examination import Scope
from simamp.doctor.examiner import examining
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
