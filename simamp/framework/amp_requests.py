"""What a script asks of AMP: overriding it from outside, and telling whoever examines it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from simamp.engine.machine import current_machine

P = ParamSpec("P")
R = TypeVar("R")

_NAMED_ALIKE = frozenset({"dtype", "master_weight", "master_grad", "init_loss_scaling"})


class Autocast(NamedTuple):
    dtype: str
    #: The custom lists.
    white: frozenset[str]
    black: frozenset[str]
    #: Why it stays off, if it does.
    refusal: str = ""
    #: It comes from `static.amp`, which takes its lists as an object.
    is_static: bool = False


class Scaling(NamedTuple):
    is_dynamic: bool


class Decoration:
    """Weights are cast to half precision, as O2 does."""


Request = Autocast | Scaling | Decoration


class RequestListeners(list[Callable[[Request], None]]):
    """Kept in a Machine's state. Events show only what comes of a request."""


def announce(request: Request) -> None:
    for listener in current_machine().state(RequestListeners):
        listener(request)


def overridable(**when_off: object) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Let the device's `amp_overrides` replace the function's arguments of the same names.

    `when_off` are the arguments with which the function does nothing.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def overridden(*args: P.args, **kwargs: P.kwargs) -> R:
            device = current_machine().device
            if not device.overrides:
                return function(*args, **kwargs)
            forced = device.amp_overrides
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            given: dict[str, Any] = call.arguments
            for name in given.keys() & _NAMED_ALIKE if given.get("enable", True) else ():
                if (value := getattr(forced, name)) is not None:
                    given[name] = value
            if "use_bf16" in given and forced.dtype is not None:
                given["use_bf16"] = forced.dtype == "bfloat16"
            if not forced.enable:
                given |= when_off
            return function(*call.args, **call.kwargs)

        return overridden

    return decorate


def forced_black_list() -> set[str]:
    return set(current_machine().device.amp_overrides.custom_black_list)
