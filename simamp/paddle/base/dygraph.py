"""Eager mode as a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simamp.framework.graph.builder import builder
from simamp.framework.places import device_at
from simamp.framework.runtime import EAGER, current_machine
from simamp.framework.runtime import Tracer as Tracer
from simamp.paddle.autograd import no_grad as no_grad
from simamp.paddle.base import unique_name
from simamp.paddle.base.framework import _dygraph_guard, on_place


@contextmanager
def guard(place: Any = None) -> Iterator[None]:
    """Run eagerly on `place`, with AMP off and names counted afresh."""
    with (
        current_machine().in_mode(EAGER),
        unique_name.guard(),
        _dygraph_guard(Tracer()),
        on_place(place),
    ):
        yield


def enable_static() -> None:
    current_machine().mode = builder()


def disable_static(place: Any = None) -> None:
    machine = current_machine()
    machine.mode, machine.place = EAGER, device_at(place)
