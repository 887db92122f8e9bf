import pytest

from simamp.device import find_device
from simamp.engine.machine import Machine, running
from simamp.golden.forms import full_header
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header
from simamp.golden.tensors import tensors_path


@pytest.fixture
def record(tmp_path):
    """Makes a full recording, from which `form` can be made."""

    def record(name, program, tensors=False, device="a100", form="full"):
        path, machine = tmp_path / f"{name}.jsonl", Machine(find_device(device))
        header = new_header(machine.device, tmp_path, script="s.py", seed=0, tensors=tensors)
        with path.open("wb") as file, running(machine):
            recorder = Recorder(file, full_header(header, form))
            with machine.listening(recorder):
                program()
            recorder.finish()
        if tensors:
            with tensors_path(path).open("wb") as file:
                recorder.tensors.finish(file)
        return path

    return record
