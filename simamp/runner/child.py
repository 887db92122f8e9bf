"""One rank's process: sets up the Machine and the listeners, and runs the script."""

import atexit
import gc
import os
import random
import runpy
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs

from simamp.device import Device
from simamp.device.amp_overrides import AmpOverrides
from simamp.engine.events import Event, OpEvent
from simamp.engine.machine import Machine, install
from simamp.engine.mismatch import is_users
from simamp.engine.strands import founding, here
from simamp.engine.witness import TELLTALE
from simamp.errors import InputError, UnsupportedError
from simamp.golden.capture import Capture, thread_failed
from simamp.golden.store import recorded_device
from simamp.loading.alias import paddle_alias
from simamp.loading.source import Borrowing
from simamp.runner.evidence import tallying
from simamp.runner.job import Assignment, Job
from simamp.runner.keep_going import KeepGoing
from simamp.runner.stream import streaming
from simamp.runner.trail import Trail
from simamp.runner.wires import Wire
from simamp.strictness import strictly

_FOR_GOOD = ExitStack()


#: Listens to a run, from before the script starts until it has ended in any way.
Watcher = Callable[[Machine], AbstractContextManager[object]]


def main(watcher: Watcher | None = None) -> int:
    assignment = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Assignment)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    try:
        with ExitStack() as stack:
            _run(assignment, stack, watcher)
    except (InputError, UnsupportedError) as error:
        frames = traceback.walk_tb(error.__traceback__)
        places = [f"{f.f_code.co_filename}:{line}: " for f, line in frames if is_users(f)]
        print(f"simamp: {''.join(places[-1:])}{error}", file=sys.stderr)
        return 2
    except Exception as error:
        first = error.__traceback__
        while first is not None and not is_users(first.tb_frame):
            first = first.tb_next
        traceback.print_exception(type(error), error, first)
        return 1
    return 0


def _run(assignment: Assignment, stack: ExitStack, watcher: Watcher | None) -> None:
    job, header = assignment.job, assignment.job.header
    if job.is_nested:
        os.environ.pop(TELLTALE, None)
    _FOR_GOOD.enter_context(strictly(job.is_strict))
    device = recorded_device(header, Path(job.root))
    _require_built_in_amp(job, device)
    machine = install(Machine(device, header.seed, assignment.rank))
    machine.ranks = header.ranks
    if assignment.hub is not None:
        machine.link = Wire(Connection(assignment.hub), Path(sys.argv[1]).with_suffix(""))
    if assignment.stream is not None:
        stack.enter_context(streaming(machine, Connection(assignment.stream)))
    # Never left, so that the script's threads and exit handlers see the same `paddle`.
    _FOR_GOOD.enter_context(paddle_alias(job.source))

    random.seed(header.seed)
    np.random.seed(header.seed)
    if assignment.recording:
        _record(job, machine, Path(assignment.recording), stack)
        return
    if header.pins_entropy:
        Trail(header.seed).watch_seeding()
    if assignment.evidence:
        stack.enter_context(tallying(Path(assignment.evidence)))
    if watcher is not None:
        stack.enter_context(watcher(machine))
    family = stack.enter_context(founding())
    run = KeepGoing(Path(assignment.lacks)).run if assignment.lacks else _run_script
    _run_to_its_end(job, machine, lambda stage: None, run)
    if failure := family.first_failure():
        raise InputError(thread_failed(failure))


def _require_built_in_amp(job: Job, device: Device) -> None:
    """Paddle's own `amp` package would pass over the overrides of its arguments."""
    forced = structs.replace(device.amp_overrides, custom_black_list=(), float32_layers=())
    if forced != AmpOverrides() and not job.source.has_built_in_amp:
        raise InputError(
            "with AMP taken from Paddle's source, --set can override only "
            "amp.custom_black_list and amp.float32_layers. Change the rest in the script."
        )


def _record(job: Job, machine: Machine, path: Path, stack: ExitStack) -> None:
    capture = stack.enter_context(Capture(machine, job.header, spool=path))
    trail = Trail(job.header.seed if job.header.pins_entropy else None)
    machine.listeners.append(trail)
    trail.watch_seeding()
    _run_to_its_end(job, machine, capture.entering, _run_script)
    # One rank may well be idle. The launcher judges them together.
    capture.finish(finished := path.with_suffix(".finished"), may_be_empty=True)
    if "exit" in job.header.covers:
        machine.listeners.append(_refuse_late_op)
    finished.replace(path)  # Its tensors have the same stem.
    trail.save(path.with_suffix(".trail"))
    if version := machine.state(Borrowing).version or capture.borrowed:
        path.with_suffix(".borrowed").write_text(version)
    path.with_suffix(".note").write_text("\n".join(capture.notes()))
    path.with_suffix(".uncovered").write_text("\n".join(capture.uncovered))


def _run_script(script: str) -> None:
    runpy.run_path(script, run_name="__main__")


def _run_to_its_end(
    job: Job, machine: Machine, entering: Callable[[str], None], run: Callable[[str], None]
) -> None:
    """The script, and then what Python does as it exits: wait for threads, and call handlers."""
    process = os.getpid()
    sys.argv = [job.script, *job.header.args]
    sys.path.insert(0, str(Path(job.script).resolve().parent))
    try:
        run(job.script)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
    if os.getpid() != process:  # The script forked, and this is the copy.
        sys.exit()
    entering("threads")
    threading._shutdown()  # type: ignore[attr-defined]
    entering("exit")
    _call_exit_handlers()
    gc.collect()  # The script's objects may have finalizers.
    machine.finish()


def _refuse_late_op(event: Event) -> None:
    """Python is shutting down by now, and would swallow an exception."""
    if isinstance(event, OpEvent) and not here.strand.is_unrecorded:
        problem = f"{event.op.label} ran while Python was shutting down, after the recording's end"
        os.write(2, f"simamp: {problem}. Move it out of its finalizer.\n".encode())
        os._exit(2)


def _call_exit_handlers() -> None:
    """Python only prints what they raise. Here it also counts, as if each were a thread."""
    report, family = sys.unraisablehook, here.strand.family

    def note(unraisable: "sys.UnraisableHookArgs") -> None:
        error = unraisable.exc_value
        if family and isinstance(error, Exception) and "atexit" in (unraisable.err_msg or ""):
            family.failures[here.strand.branch()] = error
        report(unraisable)

    sys.unraisablehook = note
    atexit._run_exitfuncs()


def _exit_with_parent(parent: int) -> None:
    """Even a parent that is killed outright must leave no process behind."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main())
