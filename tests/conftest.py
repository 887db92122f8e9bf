import os
from contextlib import nullcontext

import pytest

import simamp

pytest_plugins = ["pytester"]


@pytest.fixture(autouse=True)
def machine(monkeypatch, request):
    """Each test starts on a fresh a100, whatever the environment says."""
    for name in list(os.environ):
        if name.startswith(("FLAGS_", "XPU_", "SIMAMP_DEVICE")):
            monkeypatch.delenv(name)
    with nullcontext() if "simamp_device" in request.fixturenames else simamp.simulate("a100"):
        yield
