"""Marking a range of a program for the profiler."""

from contextlib import ContextDecorator
from typing import Self

__all__ = ["RecordEvent", "in_profiler_mode"]


class RecordEvent(ContextDecorator):
    def __init__(self, name: str, event_type: object = None) -> None:
        self.name, self.event_type = name, event_type

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def begin(self) -> None:
        pass

    def end(self) -> None:
        pass


def in_profiler_mode() -> bool:
    return False
