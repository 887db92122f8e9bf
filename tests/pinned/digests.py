"""Running a program on a fresh Machine, and boiling what it did down to a few characters."""

import hashlib
import io
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from simamp import paddle
from simamp.arithmetic.random import Stream
from simamp.device import find_device
from simamp.device.overrides import with_overrides
from simamp.engine.machine import Machine, running
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header

DESCRIPTORS = Path(__file__).parent.parent / "released" / "descriptors"
BUILT_IN = [
    "cpu", "p100", "v100", "t4", "a100", "l40s", "h100", "b200", "mi100", "mi250", "mi300x",
    "xpu1", "xpu2", "xpu3",
]  # fmt: skip
FAMILIES = ["cpu@1", "a100@1", "mi250@1", "xpu2@1", "xpu3@1"]
DTYPES = ["float32", "float16", "bfloat16"]


@cache
def _device(name):
    """Reading descriptors anew for each cell would take longer than all the ops."""
    spec = DESCRIPTORS / name if name.endswith(".toml") else name
    return find_device(spec, dict.fromkeys(BUILT_IN, 1))


@contextmanager
def fresh(device, overrides=None):
    with running(Machine(with_overrides(_device(device), overrides or {}))) as machine:
        yield machine


def digest(device, program, *arguments, overrides=None):
    """Of a program's golden lines, of what it returns, and of a missing kernel that stops it."""
    lines = io.BytesIO()
    with fresh(device, overrides) as machine:
        machine.listeners.append(Recorder(lines, new_header(machine.device, Path(), seed=0)))
        try:
            lines.write(repr(program(*arguments)).encode())
        except RuntimeError as error:
            if not str(error).startswith("(NotFound)"):
                raise
            lines.write(b"no kernel")
    return hashlib.sha256(lines.getvalue().partition(b"\n")[2]).hexdigest()[:6]


@cache
def _uniform(shape, draw):
    return Stream(9, draw).uniform(shape)


def noise(shape, draw=0, dtype="float32", spread=2.0):
    """Values within `spread` of zero. They do not come from the Machine's random stream."""
    values = (_uniform(tuple(shape), draw).astype("float64") * 2 - 1) * spread
    return paddle.to_tensor(np.asarray(values, "float32"), dtype)
