import importlib
import os
from contextlib import nullcontext

import pytest

import simamp
from simamp.loading.alias import paddle_alias
from simamp.loading.source import Choice

pytest_plugins = ["pytester"]
# No test may pass only on the simulator, in this process or in those that it starts.
os.environ["SIMAMP_STRICT"] = "1"

NEEDS_POSIX = "needs a POSIX system"
if not hasattr(os, "fork"):
    #: These run scripts throughout.
    collect_ignore = [
        "cli", "compare", "doctor", "oracle", "pipeline", "sharding", "suites",
        "paddle/test_hub.py", "paddle/test_ranks.py", "released/test_ranks.py",
    ]  # fmt: skip


@pytest.fixture(autouse=True)
def machine(monkeypatch, request):
    """Each test starts on a fresh a100, whatever the environment says."""
    for name in list(os.environ):
        if name.startswith(("FLAGS_", "XPU_", "SIMAMP_DEVICE")):
            monkeypatch.delenv(name)
    with nullcontext() if "simamp_device" in request.fixturenames else simamp.simulate("a100"):
        yield


@pytest.fixture
def lenient(monkeypatch):
    """What Paddle rejects only warns, as it does by default."""
    monkeypatch.delenv("SIMAMP_STRICT")


@pytest.fixture
def without_source(tmp_path):
    """simamp's paddle as it is with nothing to borrow from, whatever is installed."""
    with paddle_alias(Choice(str(tmp_path / "no-paddle"))):
        yield importlib.import_module("paddle")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Many op samples borrow Paddle's Python, and Windows cannot run scripts."""
    try:
        return (yield)
    except simamp.UnsupportedError as error:
        if NEEDS_POSIX in str(error):
            pytest.skip(f"this {NEEDS_POSIX}")
        if "no Paddle is installed" not in str(error):
            raise
        pytest.skip("this borrows from Paddle's source: install the `paddle` extra")
