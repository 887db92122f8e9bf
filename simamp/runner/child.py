"""One rank's process: sets up the Machine and the listeners, and runs the script."""

import os
import random
import runpy
import sys
import threading
import time
import traceback
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import numpy as np

from simamp.arithmetic.formats import Array
from simamp.engine.events import Key
from simamp.engine.machine import Machine, install
from simamp.errors import InputError, UnsupportedError
from simamp.golden.recorder import Recorder
from simamp.golden.store import recorded_device
from simamp.golden.tensors import tensors_path
from simamp.loading.alias import paddle_alias
from simamp.loading.source import Borrowing
from simamp.runner.job import Assignment
from simamp.runner.stream import EventSender, is_users
from simamp.runner.trail import Trail

_FOR_GOOD = ExitStack()


def main() -> int:
    assignment = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Assignment)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    try:
        with ExitStack() as stack:
            _run(assignment, stack)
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


def _run(assignment: Assignment, stack: ExitStack) -> None:
    job, header = assignment.job, assignment.job.header
    machine = install(Machine(recorded_device(header, Path(job.root)), header.seed))
    machine.key, machine.ranks = Key(rank=assignment.rank), header.ranks
    if assignment.hub is not None:
        machine.exchange = partial(_exchange, Connection(assignment.hub))
    if assignment.stream is not None:
        machine.listeners.append(EventSender(Connection(assignment.stream)))
    if assignment.recording:
        recorder = Recorder(stack.enter_context(open(assignment.recording, "wb")), header)  # noqa: SIM115
        machine.listeners.append(recorder)
    # Never left, so that the script's threads and exit handlers see the same `paddle`.
    _FOR_GOOD.enter_context(paddle_alias(job.source))

    random.seed(header.seed)
    np.random.seed(header.seed)
    trail = Trail(header.seed if header.pins_entropy else None)
    if assignment.recording:
        machine.listeners.append(trail)
    if assignment.recording or header.pins_entropy:
        trail.watch_seeding()
    sys.argv = [job.script, *header.args]
    sys.path.insert(0, str(Path(job.script).resolve().parent))
    try:
        runpy.run_path(job.script, run_name="__main__")
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
    machine.finish()
    if assignment.recording:
        recorder.finish()
        if recorder.tensors is not None:
            with tensors_path(Path(assignment.recording)).open("wb") as file:
                recorder.tensors.finish(file)
        trail.save(Path(assignment.recording).with_suffix(".trail"))
        if version := machine.state(Borrowing).version:
            Path(assignment.recording).with_suffix(".borrowed").write_text(version)
        Path(assignment.recording).with_suffix(".note").write_text("\n".join(recorder.notes()))


def _exchange(hub: Connection, call: str, array: Array) -> list[Array]:
    hub.send((call, array))
    return hub.recv()


def _exit_with_parent(parent: int) -> None:
    """Even a parent that is killed outright must leave no process behind."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main())
