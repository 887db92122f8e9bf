"""The pipes between the ranks and the hub. A rank sends calls, and the tickets that it waits for.

The hub writes only to a rank that waits, so that neither ever blocks on a full pipe.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from selectors import EVENT_READ, DefaultSelector
from typing import Self

from simamp.engine.link import Call, Parcels
from simamp.runner.hub import Hub

_POLL_SECONDS = 0.2
#: How long ranks may run on in a doomed run, so that the report does not depend on who was first.
_GRACE_SECONDS = 5


class Wire:
    """A rank's end."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._tickets = pipe, itertools.count()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def post(self, call: Call) -> int:
        self._pipe.send(call)
        return next(self._tickets)

    def collect(self, ticket: int) -> Parcels:
        self._pipe.send(ticket)
        return self._pipe.recv()


def serve(hub: Hub, pipes: list[Connection], has_exited: Callable[[int], bool]) -> Iterator[int]:
    """Carry calls until no rank can go on, or the run is doomed. Gives each rank that ends."""
    with DefaultSelector() as selector:
        for rank, pipe in enumerate(pipes):
            selector.register(pipe, EVENT_READ, rank)
        next_look, deadline = 0.0, math.inf
        while not hub.is_still and (now := time.monotonic()) < deadline:
            gone = [
                key.data
                for key, _ in selector.select(_POLL_SECONDS)
                if not _take_message(hub, key.data, pipes[key.data])
            ]
            if now > next_look:
                next_look = now + _POLL_SECONDS
                if deadline == math.inf and hub.problem():
                    deadline = now + _GRACE_SECONDS
                # A process that a rank started may hold its pipe open.
                running = set(hub.ranks) - hub.ended
                gone += [rank for rank in running if has_exited(rank) and not pipes[rank].poll()]
            for rank in sorted(set(gone)):
                selector.unregister(pipes[rank])
                hub.end(rank)
                yield rank
            for rank, parcels in hub.deliveries():
                with suppress(OSError):  # It has died, which the next round reports.
                    pipes[rank].send(parcels)


def _take_message(hub: Hub, rank: int, pipe: Connection) -> bool:
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        return False
    if isinstance(message, Call):
        hub.post(rank, message)
    else:
        hub.wait(rank, message)
    return True
