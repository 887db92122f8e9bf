"""Goldens and checkpoints that the first release wrote still open, whole."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from simamp.golden.format import read_events
from simamp.golden.tensors import TensorReader
from tests.support import ROOT, run_simamp

HERE = Path(__file__).parent


@pytest.fixture
def env():
    return os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}


def test_a_scripts_goldens_replay(env):
    result = run_simamp("check", cwd=HERE, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    for golden in (HERE / "golden" / "train").glob("*.jsonl"):
        assert golden.name in result.stdout


def test_the_plugins_goldens_replay(env):
    options = ["-c", "users.ini", "-p", "no:cacheprovider", "--simamp-device", "a100@1"]
    command = [sys.executable, "-m", "pytest", "users_tests.py", *options]
    result = subprocess.run(command, cwd=HERE, env=env, capture_output=True, text=True)
    assert "4 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("folder", ["train", "users_tests/test_tolerance"])
def test_every_stored_tensor_reads_back(folder):
    golden = HERE / "golden" / folder / "a100.jsonl"
    stored = TensorReader(golden.with_suffix(".safetensors"))
    digests = {x.digest for _, line in read_events(golden) for x in line.out if x is not None}
    assert digests == set(stored.digests())
    assert [digest for digest in digests if stored.get(digest) is None] == []


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_resumed_run_ends_as_the_released_unbroken_one_did(env, dtype):
    folder = HERE / "checkpoint" / dtype
    arguments = ["--device", "a100@1", "--", "--dtype", dtype, "--resume", folder]
    result = run_simamp("run", "train.py", *arguments, cwd=HERE, env=env)
    assert result.stdout == (folder / "result.txt").read_text(), result.stderr
