"""Failing by name, for the parts of Paddle that simamp does not have."""

from abc import ABCMeta
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self

from simamp.errors import UnsupportedError

#: Under `--keep-going`, this holds what notes a lack, and makes up a result from a call's inputs.
STAND_IN: list[Callable[[UnsupportedError, Iterable[object]], object]] = []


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


def raise_if_unborrowed(owner: type, name: str) -> None:
    """Python drops the error of a member that has no source, and calls `__getattr__` instead."""
    if any(name in vars(kind) for kind in owner.__mro__):
        getattr(owner, name)


def lacks(what: str) -> NoReturn:
    raise UnsupportedError(f"simamp lacks {what}.")


def _lacks_or_stands_in(what: str, inputs: Iterable[object] = ()) -> object:
    if not STAND_IN:
        lacks(what)
    return STAND_IN[-1](UnsupportedError(f"simamp lacks {what}."), inputs)


def refuse(function: str, **arguments: object) -> None:
    """Raise for the first of `arguments` that is set, since `function` cannot honour it."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            _lacks_or_stands_in(f"the argument `{name}` of paddle.{function}")


def absent_function(name: str) -> Callable[..., Any]:
    """Something that can be imported, and fails when it is called."""

    def absent(*args: Any, **kwargs: Any) -> object:
        return _lacks_or_stands_in(f"paddle.{name}", (*args, *kwargs.values()))

    absent.is_absent = True  # type: ignore[attr-defined]
    return absent


class _Absent(ABCMeta):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if "_absence" in vars(cls):
            return absent_function(cls._absence)(*args, **kwargs)
        return super().__call__(*args, **kwargs)

    def __getattr__(cls, name: str) -> Any:
        """Such as the members of an enumeration. A user's subclass has only what it defines."""
        if "_absence" not in vars(cls) or name.startswith("_"):
            raise LackingAttribute(f"simamp lacks paddle.{cls._absence}.")
        setattr(cls, name, absent_class(f"{cls._absence}.{name}"))
        return vars(cls)[name]


class _Undefined(_Absent):
    """It may stand for a number, a flag or a table, and so must not pass for any."""

    def _fail(cls, *arguments: object) -> NoReturn:
        lacks(f"paddle.{cls._absence}")

    __bool__ = __iter__ = __len__ = __getitem__ = __contains__ = __index__ = __float__ = _fail
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _fail
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = _fail


def absent_class(name: str, why: str = "") -> Any:
    """Something that can be imported, subclassed and tested for, and fails when it is called."""
    return _absent(_Absent, name, why)


def undefined(name: str, why: str) -> Any:
    """Likewise for a name whose definition failed, which fails when it is used as a value too."""
    return _absent(_Undefined, name, why)


def _absent(kind: type[_Absent], name: str, why: str) -> _Absent:
    absence = f"{name}: {why}" if why else name

    def initialize(*args: Any, **kwargs: Any) -> None:
        _lacks_or_stands_in(f"paddle.{absence}")

    members = {"__init__": initialize, "is_absent": True, "_absence": absence}
    return kind(name.rpartition(".")[2], (), members)
