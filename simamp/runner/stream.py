"""Sending whole events, arrays and all, to the process that compares two runs."""

import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from simamp.engine.events import Event, InputEvent

_SIMAMP = str(Path(__file__).parent.parent)


class Sent(NamedTuple):
    event: Event
    #: The line of the user's code that was running, as "file:number".
    source: str


class EventSender:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __call__(self, event: Event) -> None:
        if not isinstance(event, InputEvent):
            self._connection.send(Sent(event, _users_line()))


def _users_line() -> str:
    frame = sys._getframe()
    while frame.f_back is not None and (
        frame.f_code.co_filename.startswith(_SIMAMP + os.sep)
        or frame.f_globals.get("__name__", "").startswith(("contextlib", "simamp."))
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
