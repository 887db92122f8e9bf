"""Sending whole events, arrays and all, to the process that compares two runs."""

import os
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from typing import NamedTuple

from simamp.engine.events import Event, InputEvent
from simamp.engine.mismatch import is_users
from simamp.engine.strands import here


class Sent(NamedTuple):
    event: Event
    #: The line of the user's code that was running, as "file:number".
    source: str


class EventSender:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._process, self._lock = connection, os.getpid(), threading.Lock()

    def __call__(self, event: Event) -> None:
        is_left_out = here.strand.is_unrecorded or os.getpid() != self._process
        if isinstance(event, InputEvent) or is_left_out:
            return
        with self._lock:
            self._connection.send(Sent(event, users_line()))


def users_line() -> str:
    """The innermost that is running, if any is."""
    frames = traceback.walk_stack(sys._getframe())
    return next((f"{f.f_code.co_filename}:{line}" for f, line in frames if is_users(f)), "")


def users_lines() -> list[str]:
    """Those that are running, innermost first, as "file:number"."""
    frames = traceback.walk_stack(sys._getframe())
    return [f"{frame.f_code.co_filename}:{line}" for frame, line in frames if is_users(frame)]
