"""Failing by name, for the parts of Paddle that simamp does not have."""

import dis
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from simamp.errors import UnsupportedError


def lacks(what: str) -> NoReturn:
    raise UnsupportedError(f"simamp lacks {what}.")


def refuse(function: str, **arguments: object) -> None:
    """Raise for the first of `arguments` that is set, since `function` cannot honour it."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            lacks(f"the argument `{name}` of paddle.{function}")


def absent_function(name: str) -> Callable[..., Any]:
    """Something that can be imported, and fails when it is called."""

    def absent(*args: Any, **kwargs: Any) -> NoReturn:
        lacks(f"paddle.{name}")

    absent.is_absent = True  # type: ignore[attr-defined]
    return absent


def absent_class(name: str) -> Any:
    """A class that can be imported and tested for, and fails when it is instantiated."""
    members = {"__init__": absent_function(name), "is_absent": True}
    return type(name.rpartition(".")[2], (), members)


def guard_modules(package: str) -> None:
    """Make each loaded module of `package` say that simamp lacks the names it does not have."""
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package}."):
            vars(module).setdefault("__getattr__", _missing_name(name))


def _missing_name(module: str) -> Callable[[str], Any]:
    def missing(name: str) -> Any:
        message = f"simamp lacks {module.removeprefix('simamp.')}.{name}."
        caller = sys._getframe(1)
        # `from paddle import x` would replace the message of an AttributeError with its own.
        if caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]:
            raise ImportError(message)
        raise AttributeError(message)

    return missing
