"""A program that Paddle rejects warns at its own line, unless the run is strict."""

import os
import subprocess
import sys

import pytest

import simamp

SCRIPT = """import paddle
w = paddle.to_tensor([1.0], stop_gradient=False)
(w * w).backward()
w.grad.scale_(0.5)
"""


@pytest.fixture
def script(tmp_path, monkeypatch, lenient):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edit.py").write_text(SCRIPT)
    return "edit.py"


def command(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)


def test_it_warns_at_the_users_line(script):
    from simamp import paddle

    with pytest.warns(simamp.PaddleMismatchWarning, match="ValueError.*Leaf Var") as caught:
        exec(compile(SCRIPT.replace("import paddle", ""), script, "exec"), {"paddle": paddle})
    assert [(warning.filename, warning.lineno) for warning in caught] == [(script, 4)]


@pytest.mark.slow
def test_recordings_do_not_show_it_and_a_strict_check_fails(script, tmp_path):
    assert command("simamp", "record", script).returncode == 0
    assert "Leaf Var" not in (tmp_path / "golden/edit/a100.jsonl").read_text()
    checked = command("simamp", "check", "--strict")
    assert (checked.returncode, "ValueError" in checked.stderr) == (2, True)


def test_ranks_can_be_strict_alone(script):
    with pytest.raises(simamp.InputError, match="Leaf Var"):
        simamp.run_ranks(script, 1, strict=True)
    assert "SIMAMP_STRICT" not in os.environ


def test_pytest_is_strict_whatever_the_warning_filters(script, tmp_path):
    (tmp_path / "test_edit.py").write_text("def test_it():\n    import edit\n")
    ran = command("pytest", "--simamp-paddle", "--simamp-strict", "-W", "ignore", "test_edit.py")
    assert "ValueError: (InvalidArgument)" in ran.stdout
