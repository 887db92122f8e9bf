import pickle
import runpy
import warnings
from collections import deque
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from simamp.compare import sides
from simamp.engine.machine import Machine, running
from simamp.golden.store import recorded_device
from simamp.loading.alias import paddle_alias
from simamp.runner.stream import streaming


class _Launch(deque):
    """A job that has run already, and its own stream."""

    __hash__, __eq__ = object.__hash__, object.__eq__

    @property
    def streams(self):
        return [self]

    def send(self, message):
        self.append(pickle.dumps(message))

    def recv(self):
        if not self:
            raise EOFError
        return pickle.loads(self.popleft())

    def poll(self, seconds):
        return True

    def finish(self):
        pass


@pytest.fixture
def in_process(monkeypatch):
    """Scripts of one rank run here, since starting Python costs more than they do."""
    launched = sides.launched

    @contextmanager
    def launched_here(job, options):
        if job.header.ranks > 1:
            with launched(job, options) as launch:
                yield launch
            return
        machine = Machine(recorded_device(job.header, Path(job.root)), job.header.seed)
        monkeypatch.setattr("sys.argv", [job.script, *job.header.args])
        np.random.seed(job.header.seed)
        with (
            redirect_stdout(None),
            warnings.catch_warnings(action="ignore"),
            running(machine),
            paddle_alias(),
            streaming(machine, launch := _Launch()),
        ):
            runpy.run_path(job.script, run_name="__main__")
        yield launch

    monkeypatch.setattr(sides, "launched", launched_here)
