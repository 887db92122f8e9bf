"""Turning the tape off and on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from simamp.framework.runtime import current_machine


@contextmanager
def _grad_mode(enabled: bool) -> Iterator[None]:
    machine = current_machine()
    before, machine.grad_enabled = machine.grad_enabled, enabled
    try:
        yield
    finally:
        machine.grad_enabled = before


def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """A context manager, or a decorator with or without parentheses."""
    return _grad_mode(False) if func is None else _grad_mode(False)(func)


def enable_grad() -> Any:
    return _grad_mode(True)


class set_grad_enabled:
    """Takes effect at once. As a context manager, it restores the mode afterwards."""

    def __init__(self, mode: bool) -> None:
        self._machine = current_machine()
        self._before, self._machine.grad_enabled = self._machine.grad_enabled, mode

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self._machine.grad_enabled = self._before


def is_grad_enabled() -> bool:
    return current_machine().grad_enabled
