"""CUDA's streams and events. An op has finished when its call returns, so nothing ever waits."""

import itertools
from typing import NoReturn

from simamp.engine.machine import current_machine
from simamp.framework.lacking import lacks
from simamp.framework.places import CUDAPlace, Place, device_at


class CUDAStream:
    def __init__(self, device: Place | int | None = None, priority: int = 2) -> None:
        if priority not in (1, 2):
            raise ValueError(f"(InvalidArgument) Priority is 1 (high) or 2 (normal): {priority}.")
        self.place = _card(device)
        #: Tells streams apart, and is no real address.
        self.cuda_stream = self.raw_stream = next(_streams().handles)

    def wait_event(self, event: "CUDAEvent") -> None:
        """It has happened."""

    def wait_stream(self, stream: "CUDAStream") -> None:
        """It is idle."""

    def synchronize(self) -> None:
        """Calls among ranks run on streams of their own, which this does not wait for."""

    def query(self) -> bool:
        return True

    def record_event(self, event: "CUDAEvent | None" = None) -> "CUDAEvent":
        return event or CUDAEvent()


class CUDAEvent:
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        _card(None)  # Only a CUDA build has events.

    def record(self, stream: CUDAStream | None = None) -> None:
        """It happens at once."""

    def synchronize(self) -> None:
        """It has happened."""

    def query(self) -> bool:
        return True

    def elapsed_time(self, end_event: "CUDAEvent") -> NoReturn:
        lacks("Event.elapsed_time, since it does not model how long a card takes")


class _Streams:
    def __init__(self) -> None:
        self.handles = itertools.count(1)
        self.current: dict[Place, CUDAStream] = {}


def _streams() -> _Streams:
    return current_machine().state(_Streams)


def _card(device: Place | int | None) -> Place:
    """None and -1 mean this rank's."""
    if isinstance(device, Place):
        device_at(device)
        device = device.get_device_id()
    return CUDAPlace(current_machine().key.rank if device is None or device == -1 else device)


def _get_current_stream(device_id: int = -1) -> CUDAStream:
    place, current = _card(device_id), _streams().current
    if place not in current:
        current[place] = CUDAStream(place)
    return current[place]


def _set_current_stream(stream: CUDAStream) -> CUDAStream:
    """Gives the stream that it replaces."""
    before = _get_current_stream(stream.place.get_device_id())
    _streams().current[stream.place] = stream
    return before
