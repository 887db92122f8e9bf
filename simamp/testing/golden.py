"""The `simamp_golden` fixture, and the verdict on what it recorded."""

import io
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from msgspec import structs

from simamp.arithmetic.formats import BY_NAME, Array, canonical
from simamp.device import Device
from simamp.engine.events import Event, Key, OpEvent
from simamp.engine.machine import Machine, current_machine, running_in_all_threads
from simamp.engine.tensor import BaseTensor
from simamp.errors import InputError
from simamp.golden.diff import EXACT, Tolerance, first_difference
from simamp.golden.format import Header, encode, read_header
from simamp.golden.recorder import Recorder
from simamp.golden.tensors import tensors_path
from simamp.loading.alias import paddle_alias
from simamp.loading.source import Borrowing

# Events wait until the test has said how to compare them, but not beyond this many bytes.
_HELD_BYTES = 64 << 20


class Recorded(NamedTuple):
    """In plain values, so that it can travel from an xdist worker."""

    #: Relative to the golden folder.
    file: str
    lines: bytes
    tensors: bytes
    dtypes_only: bool
    ulps: int

    def write(self, folder: Path) -> Path:
        path = folder / "actual.jsonl"
        path.write_bytes(self.lines)
        if self.tensors:
            tensors_path(path).write_bytes(self.tensors)
        return path


class Target(NamedTuple):
    """A golden file to compare with, and the device at that file's revision."""

    device: Device
    header: Header
    file: str


class Golden:
    """Records every event, unless the test narrows that with one of these methods."""

    def __init__(self, own: Target, for_script: Callable[[str], Target]) -> None:
        self._header, self._file, self._tolerance = own.header, own.file, EXACT
        self._for_script = for_script
        self._held: list[Event] = []
        self._held_bytes = 0
        self._pins: list[tuple[Key, str, Array]] = []
        self._lines = io.BytesIO()
        self._recorder: Recorder | None = None

    def pin(self, name: str | None = None, tensor: Any = None, /, **tensors: Any) -> None:
        """Compare only pinned tensors: `pin("loss", loss)`, or `pin(loss=loss, weight=weight)`."""
        for label, value in (tensors if name is None else {name: tensor, **tensors}).items():
            array = value._array if isinstance(value, BaseTensor) else np.array(value)
            if array.dtype not in BY_NAME.values():
                raise InputError(f"simamp_golden.pin: {label} is no tensor, array or number.")
            self._pins.append((current_machine().key, label, canonical(array)))

    def dtypes_only(self) -> None:
        """Compare ops, dtypes and shapes, and no values."""
        self._tolerance = Tolerance(dtypes_only=True)

    def tolerance(self, ulps: int) -> None:
        """Let each float differ by so many units in the last place. This stores whole tensors."""
        if not isinstance(ulps, int) or ulps < 0:
            raise InputError(f"simamp_golden.tolerance: give a whole number of ULPs, not {ulps!r}.")
        self._tolerance = Tolerance(ulps=ulps)

    def run_script(self, script: str | Path) -> None:
        """Run a script here, and compare with its recording from `simamp record` instead."""
        device, header, self._file = self._for_script(Path(script).stem)
        self._header = structs.replace(header, test="", script=str(script))
        with self._on(device), paddle_alias(), mock.patch.object(sys, "argv", [str(script)]):
            runpy.run_path(str(script), run_name="__main__")

    @contextmanager
    def _on(self, device: Device) -> Iterator[None]:
        """On the test's own Machine, unless that is of another revision."""
        if device is current_machine().device:
            yield
            return
        machine = Machine(device)
        with running_in_all_threads(machine), machine.listening(self._listen):
            yield
            machine.finish()

    def _listen(self, event: Event) -> None:
        if self._pins:
            return
        self._held.append(event)
        if isinstance(event, OpEvent):
            self._held_bytes += sum(x.nbytes for x in event.outputs if x is not None)
        if self._held_bytes > _HELD_BYTES:
            self._flush()

    def _flush(self) -> Recorder:
        if self._recorder is None:
            header = structs.replace(self._header, tensors=self._tolerance.ulps > 0)
            self._recorder = Recorder(self._lines, header)
        for event in self._held:
            self._recorder(event)
        self._held, self._held_bytes = [], 0
        return self._recorder

    def _finish(self) -> Recorded:
        if self._pins:
            self._held, self._lines, self._recorder = [], io.BytesIO(), None
        recorder, tensors = self._flush(), io.BytesIO()
        if self._tolerance.ulps and recorder.tensors is None:
            raise InputError(
                "simamp_golden.tolerance came after over 64 MiB of results. Call it first."
            )
        for pin in self._pins:
            recorder.pin(*pin)
        recorder.finish()
        if recorder.tensors is not None:
            recorder.tensors.finish(tensors)
        tolerance = self._tolerance
        borrowed = current_machine().state(Borrowing).version
        header = structs.replace(self._header, tensors=bool(tensors.tell()), paddle_source=borrowed)
        return Recorded(
            self._file,
            encode(header) + b"\n" + self._lines.getvalue().partition(b"\n")[2],
            tensors.getvalue(),
            tolerance.dtypes_only,
            tolerance.ulps,
        )


def why_different(recorded: Recorded, folder: Path, test_id: str) -> str | None:
    golden = folder / recorded.file
    if not golden.is_file():
        how = "`simamp record`" if is_scripts(recorded) else "pytest with --simamp-update"
        return f"There is no golden file {golden}. To record it, run {how}."
    if golden.read_bytes() == recorded.lines:
        return None
    try:
        if clash := why_not_owner(recorded, folder, test_id):
            return clash
        with tempfile.TemporaryDirectory() as scratch:
            tolerance = Tolerance(recorded.dtypes_only, recorded.ulps)
            difference = first_difference(golden, recorded.write(Path(scratch)), tolerance)
    except InputError as error:
        return str(error)
    return difference and f"{difference}\nIf the change is meant, run pytest with --simamp-update."


def is_scripts(recorded: Recorded) -> bool:
    """Scripts' recordings lie one folder down, and tests' two."""
    return recorded.file.count("/") == 1


def why_not_owner(recorded: Recorded, folder: Path, test_id: str) -> str | None:
    """Say so, if the file belongs to a test in another file that still exists."""
    try:
        owner = read_header(folder / recorded.file).test
    except InputError:
        return None
    path = owner.partition("::")[0]
    if owner and path != test_id.partition("::")[0] and (folder.parent / path).is_file():
        return f"{test_id} and {owner} both claim {folder / recorded.file}. Rename one."
    return None
