"""One run's events, a piece at a time. A run that is ahead waits, so memory holds little."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

from simamp.engine.events import Event, OpEvent
from simamp.errors import InputError
from simamp.runner.job import Job
from simamp.runner.launch import Options, launched
from simamp.runner.stream import Crash, EventReceiver, Sent

_FEWEST_EVENTS, _MOST_EVENTS, _MOST_BYTES = 100, 500, 8 << 20
_PATIENCE_SECONDS = 0.05


class Piece(NamedTuple):
    """Some events of one step, rank after rank."""

    events: list[Sent]
    ends_step: bool


class ScriptError(InputError):
    """The script itself failed, as it may on one device and not on another."""

    def __init__(self, message: str, crash: Crash) -> None:
        super().__init__(message)
        self.crash = crash


@contextmanager
def pieces_of(job: Job) -> Iterator[Iterator[Piece]]:
    with ThreadPoolExecutor(1) as pool, launched(job, Options(stream=True, neighbours=2)) as launch:
        finished = pool.submit(launch.finish)

        def pieces() -> Iterator[Piece]:
            ranks = _Ranks(launch.streams)
            yield from ranks.pieces()
            error = finished.exception()
            if isinstance(error, InputError) and ranks.crashes:
                raise ScriptError(str(error), min(ranks.crashes, key=lambda crash: crash.key.rank))
            finished.result()

        yield pieces()


def fill_a_piece(events: Iterable[Event]) -> bool:
    sizes = list(map(_bytes_of, events))
    return _is_full(len(sizes), sum(sizes))


def _is_full(events: int, size: int) -> bool:
    return events >= _MOST_EVENTS or (events >= _FEWEST_EVENTS and size >= _MOST_BYTES)


def _bytes_of(event: Event) -> int:
    arrays = (*event.inputs, *event.outputs) if isinstance(event, OpEvent) else ()
    return sum(array.nbytes for array in arrays if array is not None)


class _Ranks:
    """Where a piece ends depends on the events alone, and never on when they arrive."""

    def __init__(self, streams: list[Connection]) -> None:
        self._received: dict[Connection, deque[Sent]] = {stream: deque() for stream in streams}
        self._receivers = {stream: EventReceiver(stream) for stream in streams}
        self._open = set(streams)
        self.crashes: list[Crash] = []

    def pieces(self) -> Iterator[Piece]:
        step = 0
        while any(self._next(stream) for stream in self._received):
            events = [sent for stream in self._received for sent in self._take(stream, step)]
            ends_step = not any(self._next(stream, step) for stream in self._received)
            if ends_step and any(crash.key.phase == "backward" for crash in self.crashes):
                # Their loss scale was never told, so they cannot be compared.
                events = [sent for sent in events if sent.event.key.phase != "backward"]
            yield Piece(events, ends_step)
            step += ends_step

    def _take(self, stream: Connection, step: int) -> Iterator[Sent]:
        """Once backward begins, the step's whole rest: its loss scale is told only afterwards."""
        count, size, is_training = 0, 0, False
        while (is_training or not _is_full(count, size)) and (sent := self._next(stream, step)):
            count, size = count + 1, size + _bytes_of(sent.event)
            is_training |= sent.event.key.phase == "backward"
            yield self._received[stream].popleft()

    def _next(self, stream: Connection, step: int | None = None) -> Sent | None:
        """None if the rank has ended, or has left the step."""
        received = self._received[stream]
        while not received and stream in self._open:
            if stream.poll(_PATIENCE_SECONDS):
                self._receive(stream)
            else:
                self._relieve_others(stream)
        if received and (step is None or received[0].event.key.step <= step):
            return received[0]
        return None

    def _relieve_others(self, silent: Connection) -> None:
        """It may be waiting, in a collective call, for a rank that cannot get its events out."""
        for _ in range(_FEWEST_EVENTS):
            ready = wait(list(self._open), _PATIENCE_SECONDS)
            if silent in ready:
                return
            for stream in self._open.intersection(ready):
                self._receive(stream)

    def _receive(self, stream: Connection) -> None:
        try:
            message = self._receivers[stream].receive()
        except (EOFError, OSError):
            self._open.remove(stream)
            return
        if isinstance(message, Crash):
            self.crashes.append(message)
        else:
            self._received[stream].append(message)
