"""Eager mode as a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simamp.framework.runtime import Tracer as Tracer
from simamp.framework.runtime import current_machine
from simamp.paddle.autograd import no_grad as no_grad
from simamp.paddle.base import unique_name
from simamp.paddle.base.framework import _dygraph_guard, on_place


@contextmanager
def guard(place: Any = None) -> Iterator[None]:
    """Run eagerly on `place`, with AMP off and names counted afresh."""
    machine = current_machine()
    recorder, machine.recorder = machine.recorder, None
    try:
        with unique_name.guard(), _dygraph_guard(Tracer()), on_place(place):
            yield
    finally:
        machine.recorder = recorder
