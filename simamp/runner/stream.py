"""Sending whole events, arrays and all, to the process that compares two runs."""

import os
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from types import FrameType
from typing import NamedTuple

from simamp.device import Device
from simamp.engine.events import Event, InputEvent, Key, OpEvent
from simamp.engine.execute import refused_call
from simamp.engine.machine import Machine
from simamp.engine.mismatch import is_users
from simamp.engine.strands import here
from simamp.errors import InputError, UnsupportedError

#: These tell of simamp or of the computer, and not of the simulated device.
_NOT_THE_DEVICES = (InputError, UnsupportedError, OSError, MemoryError)


class Sent(NamedTuple):
    event: Event
    #: The line of the user's code that was running, as "file:number".
    source: str


class Crash(NamedTuple):
    """A rank's last message, if its script failed."""

    key: Key
    error: str
    source: str
    #: The call that had no kernel, if that is why.
    refused: OpEvent | None = None


@contextmanager
def streaming(machine: Machine, connection: Connection) -> Iterator[None]:
    sender = EventSender(connection)
    machine.listeners.append(sender)
    try:
        yield
    except _NOT_THE_DEVICES:
        raise
    except (Exception, SystemExit) as error:
        sender.send(_crash_of(error, machine.key))
        raise


def _crash_of(error: BaseException, key: Key) -> Crash:
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    source = next(_users_among(frames), "")
    refused = refused_call(error)
    return Crash(
        refused.key if refused else key, f"{type(error).__name__}: {error}", source, refused
    )


class EventSender:
    """A device is far larger than most events, so it is sent only when it changes."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._process, self._lock = connection, os.getpid(), threading.Lock()
        #: The latest card, and the latest processor.
        self._devices: dict[bool, Device] = {}

    def __call__(self, event: Event) -> None:
        if not isinstance(event, InputEvent) and not here.strand.is_unrecorded:
            self.send(Sent(event, users_line()))

    def send(self, message: Sent | Crash) -> None:
        if os.getpid() == self._process:
            with self._lock:
                self._connection.send(self._packed(message))

    def _packed(self, message: Sent | Crash) -> object:
        if isinstance(message, Crash) or not isinstance(event := message.event, OpEvent):
            return message
        is_card = event.device.host is not None
        news = None if self._devices.get(is_card) is event.device else event.device
        self._devices[is_card] = event.device
        call = event.key, event.op, event.inputs, event.outputs, event.dtype
        return call, is_card, news, event.reason, event.fell_back, message.source


class EventReceiver:
    """The other end of one `EventSender`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._devices: dict[bool, Device] = {}

    def receive(self) -> Sent | Crash:
        message = self._connection.recv()
        if isinstance(message, Sent | Crash):
            return message
        (key, op, inputs, outputs, dtype), is_card, news, reason, fell_back, source = message
        device = self._devices[is_card] = news or self._devices[is_card]
        return Sent(OpEvent(key, op, inputs, outputs, dtype, device, reason, fell_back), source)


def users_line() -> str:
    """The innermost that is running, if any is."""
    return next(_users_among(traceback.walk_stack(sys._getframe())), "")


def users_lines() -> list[str]:
    """Those that are running, innermost first."""
    return list(_users_among(traceback.walk_stack(sys._getframe())))


def _users_among(frames: Iterable[tuple[FrameType, int]]) -> Iterator[str]:
    """As "file:number"."""
    return (f"{frame.f_code.co_filename}:{line}" for frame, line in frames if is_users(frame))
