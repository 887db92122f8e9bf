"""Keying the events of a method by the phase of training that it belongs to."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from simamp.engine.machine import current_machine

P = ParamSpec("P")
R = TypeVar("R")


def in_backward_phase(method: Callable[P, R]) -> Callable[P, R]:
    return _in_phase("backward", method)


def in_scaler_phase(method: Callable[P, R]) -> Callable[P, R]:
    return _in_phase("scaler", method)


def in_optimizer_phase(method: Callable[P, R]) -> Callable[P, R]:
    return _in_phase("optimizer", method)


def _in_phase(phase: str, method: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(method)
    def scoped(*args: P.args, **kwargs: P.kwargs) -> R:
        with current_machine().scope(phase=phase):
            return method(*args, **kwargs)

    return scoped
