"""The pipes between the ranks and the hub. A rank sends calls, and the tickets that it waits for.

The hub writes only to a rank that waits, so that neither ever blocks on a full pipe.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from typing import NamedTuple, Self, cast

import numpy as np

from simamp.arithmetic.formats import Array, DType
from simamp.engine.link import Call, Parcels
from simamp.runner.hub import Hub

_LARGE_BYTES = 1 << 15
_POLL_SECONDS = 0.2
#: How long ranks may run on in a doomed run, so that the report does not depend on who was first.
_GRACE_SECONDS = 5


class _Filed(NamedTuple):
    """Stands for a large array, which goes through a file and never through the hub."""

    path: Path
    dtype: DType
    shape: tuple[int, ...]
    size: int

    def take(self) -> Array:
        data = np.fromfile(self.path, np.uint8)
        self.path.unlink()
        return data.view(self.dtype).reshape(self.shape)


class Wire:
    """A rank's end. The names of its files start with `stem`."""

    def __init__(self, pipe: Connection, stem: Path) -> None:
        self._pipe, self._stem, self._tickets = pipe, stem, itertools.count()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def post(self, call: Call) -> int:
        ticket = next(self._tickets)
        self._pipe.send(call._replace(parcels=call.parcels | self._file(call.parcels, ticket)))
        return ticket

    def collect(self, ticket: int) -> Parcels:
        self._pipe.send(ticket)
        came = self._pipe.recv()
        return {rank: x.take() if isinstance(x, _Filed) else x for rank, x in came.items()}

    def _file(self, parcels: Parcels, ticket: int) -> Parcels:
        """Each array is written once, and has a name for each rank that will take it."""
        written: dict[int, Path] = {}
        filed = {}
        with suppress(OSError):  # With no room, the pipe serves.
            for rank, array in parcels.items():
                if array.nbytes >= _LARGE_BYTES:
                    path = Path(f"{self._stem}-{ticket}-{rank}.parcel")
                    if id(array) in written:
                        path.hardlink_to(written[id(array)])
                    else:
                        array.ravel().view(np.uint8).tofile(path)
                        written[id(array)] = path
                    filed[rank] = _Filed(path, array.dtype, array.shape, array.size)
        return cast(Parcels, filed)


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
