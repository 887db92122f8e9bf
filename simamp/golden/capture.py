"""Gathering all that a program does during a recording, or refusing it with the reason.

    with Capture(machine, header) as capture:
        program()
        capture.finish(path)

`header.covers` says what is gathered. Replaying a golden file under that file's own `covers`
records just what it recorded, and `capture.uncovered` then tells what else the program did.
"""

import os
import shutil
import tempfile
import threading
import traceback
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import structs

from simamp.arithmetic.formats import Array, DType, canonical
from simamp.device import Device, find_device
from simamp.device.catalog import built_ins
from simamp.engine.events import Event, OpEvent
from simamp.engine.machine import Machine, current_machine
from simamp.engine.strands import Strand, founding, here
from simamp.engine.witness import Spec, Witness, tell_parent, witness, witnessing
from simamp.errors import InputError
from simamp.golden.format import Header, Line, read_events, read_header, write_recording
from simamp.golden.outside import Children, RealPaddle
from simamp.golden.recorder import Scribe, line_at
from simamp.golden.settling import settle
from simamp.golden.spool import Spool
from simamp.golden.tensors import TensorReader, tensors_path

EMPTY = (
    "no op ran on simamp, so the recording would be empty and could never fail. Check that "
    "`paddle` is simamp's, and that the work is not all inside simamp.unrecorded()."
)
#: How long a child process may outlive a test. A script has already waited for its own.
_CHILD_SECONDS = 3.0
_LEAVE_OUT = "or leave it out with `with simamp.unrecorded():`."


class _Tap:
    """Listens to one Machine for a capture."""

    def __init__(self, capture: "Capture", device: str) -> None:
        self._capture = capture
        #: Empty for the recording's own Machine.
        self.device = device

    def __call__(self, event: Event) -> None:
        self._capture._hear(event, self.device)


class Capture(Witness):
    """`spool` names the file in which lines wait, for whoever wants to follow the progress."""

    def __init__(self, machine: Machine, header: Header, spool: Path | None = None) -> None:
        #: May be replaced until `finish`, which writes it.
        self.header = header
        #: The kinds of work that took place, and that the header does not cover.
        self.uncovered: set[str] = set()
        #: The version of Paddle's source, if an included recording borrowed from it.
        self.borrowed = ""
        self._machine, self._spool_path, self._covers = machine, spool, set(header.covers)
        self._scribe = Scribe(header)
        self._owner, self._process, self._lock = here.strand, os.getpid(), threading.RLock()
        self._taps: WeakKeyDictionary[Machine, _Tap] = WeakKeyDictionary()
        self._nested: dict[str, dict[str, int]] = {}
        self._uses: dict[Hashable, int] = {}
        self._race = self._late = ""
        self._is_open = self._has_ops = self._has_pins = False

    def __enter__(self) -> "Capture":
        with ExitStack() as stack:
            folder = Path(stack.enter_context(_scratch()))
            self._spool = Spool(self._spool_path or folder / "spool", self._owner)
            stack.callback(self._spool.close)
            self._children, self._paddle = Children(folder), RealPaddle()
            stack.enter_context(self._children.watched())
            self._family = stack.enter_context(founding())
            stack.enter_context(witnessing(self))
            stack.enter_context(self.listening_to(self._machine))
            self._is_open, self._stack = True, stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._is_open = False
        self._stack.close()

    @contextmanager
    def listening_to(self, machine: Machine) -> Iterator[None]:
        """Take another Machine's events as if they were those of the recording's own."""
        with ExitStack() as stack:
            if "threads" not in self._covers:
                stack.enter_context(machine.threads_sharing_state())
            stack.enter_context(machine.listening(self._taps.setdefault(machine, _Tap(self, ""))))
            yield

    # What the caller may ask for.

    def pin(self, name: str, array: Array) -> None:
        """From the first call on, the recording holds pinned tensors and nothing else."""
        line = line_at(current_machine().key)
        with self._lock:
            if not self._is_open:
                raise InputError(
                    f"{name} was pinned after the recording's end. Pin it in the test."
                )
            line.pin, line.out = name, (self._scribe.value(array, is_pinned=True),)
            self._has_pins = True
            self._spool.add(line, self._author())

    def hold_tensors(self, most_bytes: int) -> None:
        """Keep results in memory up to this size, so that `store_tensors` may come late."""
        self._scribe.hold_tensors(most_bytes)

    def store_tensors(self) -> bool:
        """Store whole tensors beside the recording. False if it is too late for that."""
        with self._lock:
            return self._scribe.store_tensors()

    def entering(self, kind: str) -> None:
        """The main program has ended. What follows is the work of "threads", or of its "exit"."""
        if kind not in self._covers:
            self._late = kind

    def include(self, recording: Path) -> None:
        """Add the finished recording of processes that the program ran."""
        header, tensors = read_header(recording), TensorReader(tensors_path(recording))
        with self._lock:
            self._nested |= header.nested
            self.borrowed = header.paddle_source or self.borrowed
            for digest, array in tensors.items():
                self._scribe.keep(digest, array)
            for _, line in read_events(recording):
                line.device = line.device or header.device
                self._add(line)

    def wants(self, kind: str) -> bool:
        """Whether to record work of this kind, which this thread is about to do."""
        if here.strand.is_unrecorded or not self._is_open:
            return False
        if os.getpid() != self._process:
            tell_parent(kind)
            return False
        if missing := self._late or (kind not in self._covers and kind):
            self.uncovered.add(missing)
        return not missing

    def settings_for_included(self) -> dict[str, object]:
        """The fields of its header that make a recording fit to `include`."""
        return {
            "tensors": self._scribe.keeps_tensors,
            "input_dtypes": self.header.input_dtypes,
            "nested": self.header.nested,
            "pins_entropy": self.header.pins_entropy,
        }

    def notes(self) -> Iterator[str]:
        """What whoever records this should know."""
        return self._scribe.notes()

    def finish(self, path: Path, *, may_be_empty: bool = False) -> None:
        """Wait for the program's threads, and write the recording, with its tensors beside it.

        Raises `InputError` if the recording would miss something, or depend on timing.
        """
        self.entering("threads")
        for kind, problem in self._problems():
            if kind in self._covers:
                raise InputError(problem)
            self.uncovered.add(kind)
        with self._lock:
            self._is_open = False
        if self._covers and not (self._has_ops or self._has_pins or may_be_empty):
            raise InputError(EMPTY)
        tensors, lines = self._scribe.stored(), self._spool.lines()
        nested = dict(sorted(self._nested.items()))
        header = structs.replace(self.header, nested=nested, tensors=tensors is not None)
        if tensors is not None:
            tensors.save_beside(path)
        write_recording(path, header, (line for line in lines if line.pin or not self._has_pins))

    def _problems(self) -> Iterator[tuple[str, str]]:
        if "threads" in self._covers:
            if restless := settle(self._family, self._spool.authors, lambda: self._spool.count):
                yield "threads", (
                    f"the thread {restless.name} was still at work when the program ended, so "
                    f"timing would decide how much of it is recorded. Join it, {_LEAVE_OUT}"
                )  # fmt: skip
            if self._race:
                yield "threads", self._race
        if failure := self._family.first_failure():
            yield "threads", thread_failed(failure)
        if "processes" in self._covers:
            self._children.wait(_CHILD_SECONDS)
        if work := self._children.work():
            yield "processes", (
                f"a child process {work}, and no recording can follow it there. Do that work in "
                f"this process or with simamp.run_ranks, {_LEAVE_OUT}"
            )  # fmt: skip
        if self._paddle.has_run():
            yield "paddle", (
                "real Paddle ran, and none of its work can be recorded. Use `from simamp import "
                f"paddle` or --simamp-paddle, {_LEAVE_OUT}"
            )  # fmt: skip

    # What the engine tells.

    def device_for(self, spec: Spec) -> Device:
        """At the revisions that the header gives, unless the program names one."""
        device = super().device_for(spec)
        revisions = self.header.nested.get(device.name) if self._covers else _first_revisions()
        if revisions and not device.pinned:
            device = find_device(spec or os.environ.get("SIMAMP_DEVICE") or device.name, revisions)
        if self._covers and not device.pinned and not here.strand.is_unrecorded:
            self._nested[device.name] = dict(sorted(device.revisions.items()))
        return device

    def simulating(self, machine: Machine) -> None:
        if here.strand.family is self._family or current_machine() in self._taps:
            self._taps[machine] = tap = _Tap(self, name_on_lines(machine.device))
            machine.listeners.append(tap)

    def multiplied(self, device: Device, dtype: DType, result: Array) -> None:
        if self.wants("mma"):
            line = line_at(current_machine().key)
            line.device, line.op, line.dtype = name_on_lines(device), "mma", dtype.name
            with self._lock:
                line.out = (self._scribe.value(canonical(np.array(result))),)
                self._add(line)

    def using(self, machine: Machine, thing: str) -> None:
        if (tap := self._taps.get(machine)) is None or os.getpid() != self._process:
            return
        strand, key = here.strand, (tap, thing)
        with self._lock:
            uses = self._uses.get(key, 0)
            if strand.knows.get(key, 0) != uses and not self._race:
                self._race = (
                    f"two threads use {thing}, and neither waits for the other, so timing decides "
                    "the result. Join one before the other goes on, or give each a "
                    "simamp.simulate block of its own."
                )
            self._uses[key] = uses + 1
            strand.learn({key: uses + 1})

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        with ExitStack() as stack:
            # Both are the whole process's, so no other thread may switch them off.
            if here.strand is self._owner and not self._owner.is_unrecorded:
                stack.enter_context(self._children.unwatched())
                stack.enter_context(self._paddle.unwatched())
            yield

    def _hear(self, event: Event, device: str) -> None:
        if here.strand.is_unrecorded:
            return
        if os.getpid() != self._process:
            if isinstance(event, OpEvent):
                tell_parent(event.op.label)
        elif missing := self._late or (device and "simulate" not in self._covers and "simulate"):
            if isinstance(event, OpEvent):
                self.uncovered.add(missing)
        elif not self._has_pins:
            with self._lock:
                if self._is_open and (line := self._scribe.line_of(event, is_own=not device)):
                    line.device = device
                    self._add(line)

    def _add(self, line: Line) -> None:
        self._has_ops |= bool(line.op)
        self._spool.add(line, self._author())

    def _author(self) -> Strand:
        return here.strand if "threads" in self._covers else self._owner


def current_capture() -> Capture | None:
    found = witness()
    return found if isinstance(found, Capture) else None


def name_on_lines(device: Device) -> str:
    return device.full_name if device.pinned else device.name


def thread_failed(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"a thread or an exit handler raised {error!r}{place}, and nothing caught it."


def _first_revisions() -> dict[str, int]:
    """Those that were in force while no header listed nested devices."""
    return {name: min(shelf) for name, shelf in built_ins().items()}


@contextmanager
def _scratch() -> Iterator[str]:
    """A folder that no forked process takes away as it exits."""
    folder, process = tempfile.mkdtemp(prefix="simamp-"), os.getpid()
    try:
        yield folder
    finally:
        if os.getpid() == process:
            shutil.rmtree(folder, ignore_errors=True)
