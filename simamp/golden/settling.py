"""Waiting for a program's threads, so that what they have done by the end is not left to timing."""

import os
import sys
import threading
import time
from collections.abc import Callable, Collection

from simamp.engine.strands import Family, Strand

#: How long a thread may go on: a daemon that has run no op, one that has, and any other.
IDLE_SECONDS, DAEMON_SECONDS, PATIENCE_SECONDS = 0.2, 3.0, 60.0
_PAUSE_SECONDS = 0.01
#: A thread that stays in one of these waits for another.
_WAITING_ROOMS = {
    os.path.join(os.path.dirname(threading.__file__), *name.split("/"))
    for name in (
        "threading.py",
        "queue.py",
        "selectors.py",
        "concurrent/futures/thread.py",
        "multiprocessing/pool.py",
    )
}


def settle(
    family: Family, workers: Collection[Strand], progress: Callable[[], int]
) -> threading.Thread | None:
    """Wait until each thread has ended or is blocked. Gives one of `workers` that is neither."""
    start, calm, before = time.monotonic(), 0, progress()
    while alive := {s: t for s, t in dict(family.threads).items() if t.is_alive()}:
        waited = time.monotonic() - start
        busy = [s for s, thread in alive.items() if not s.is_unrecorded and _is_busy(thread)]
        if late := [s for s in busy if s in workers and waited > _allowance(s, workers)]:
            return alive[late[0]]
        now = progress()
        is_calm = now == before and all(waited > _allowance(s, workers) for s in busy)
        calm, before = calm + 1 if is_calm and not family.tasks else 0, now
        if calm > 2:
            break
        if waited > PATIENCE_SECONDS:
            return alive[busy[0]] if busy else next(iter(alive.values()))
        time.sleep(_PAUSE_SECONDS)
    return None


def _allowance(strand: Strand, workers: Collection[Strand]) -> float:
    if not strand.is_daemon:
        return PATIENCE_SECONDS
    return DAEMON_SECONDS if strand in workers else IDLE_SECONDS


def _is_busy(thread: threading.Thread) -> bool:
    if isinstance(thread, threading.Timer) and not thread.daemon:
        return True  # It waits, but for no other thread.
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and frame.f_code.co_filename not in _WAITING_ROOMS
