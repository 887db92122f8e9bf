"""Helpers that several test folders share."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from simamp.arithmetic.formats import bits, canonical
from simamp.engine.events import OpEvent
from simamp.engine.machine import current_machine

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
#: Those whose recordings need no source to borrow from.
GOLDEN_EXAMPLES = [x for x in sorted(EXAMPLES.glob("*.py")) if (ROOT / "golden" / x.stem).is_dir()]


def shared_file(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"the reference data {name} is not beside this checkout")
    return path


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(bits(canonical(actual)), bits(canonical(expected)))


@contextmanager
def op_events():
    events = []
    with current_machine().listening(
        lambda e: events.append(e) if isinstance(e, OpEvent) else None
    ):
        yield events


def labels(events):
    return [event.op.label for event in events]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def run_simamp(*arguments, cwd=None, env=None):
    command = [sys.executable, "-m", "simamp", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
