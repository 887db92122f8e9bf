"""Failing by name, for the parts of Paddle that simamp does not have."""

from abc import ABCMeta
from collections.abc import Callable
from typing import Any, NoReturn, Self

from simamp.errors import UnsupportedError


class _Lacking(UnsupportedError):
    """A name is missing. Subclasses are also what Python raises for that, so probes still work."""

    @classmethod
    def without_source(cls, name: str, problem: str) -> Self:
        return cls(
            f"simamp lacks {name}. It borrows such names from Paddle's source, but {problem}"
        )


class LackingAttribute(_Lacking, AttributeError):
    pass


class LackingImport(_Lacking, ImportError):
    pass


class LackingModule(_Lacking, ModuleNotFoundError):
    pass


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


class _Absent(ABCMeta):
    def __getattr__(cls, name: str) -> Any:
        """Such as the members of an enumeration. A user's subclass has only what it defines."""
        if "_absence" not in vars(cls) or name.startswith("_"):
            raise LackingAttribute(f"simamp lacks paddle.{cls._absence}.")
        setattr(cls, name, absent_class(f"{cls._absence}.{name}"))
        return vars(cls)[name]


def absent_class(name: str, why: str = "") -> Any:
    """Something that can be imported, subclassed and tested for, and fails when it is called."""
    absence = f"{name}: {why}" if why else name
    members = {"__init__": absent_function(absence), "is_absent": True, "_absence": absence}
    return _Absent(name.rpartition(".")[2], (), members)


def unless_borrowed(absent: Any) -> Any:
    """Mark an absent name that gives way to Paddle's own, where its source is at hand."""
    absent.gives_way = True
    return absent
