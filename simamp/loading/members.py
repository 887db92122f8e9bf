"""Borrowing the members that our Tensor, Layer, Optimizer and AdamW lack."""

from contextlib import suppress
from functools import cached_property, reduce
from types import ModuleType
from typing import Any, NoReturn

from simamp.framework.lacking import LackingAttribute, lacks
from simamp.loading.borrower import Borrower
from simamp.loading.compiled import member_homes
from simamp.loading.scope import NOTHING
from simamp.loading.state import LOCK


def add_members(paddle: ModuleType, borrower: Borrower) -> None:
    for path, homes in member_homes().items():
        owner: Any = reduce(getattr, path.split(".")[1:], paddle)
        for home, entries in homes.items():
            for name, _, defined_as in (entry.partition("=") for entry in entries.split()):
                known = [vars(kind)[name] for kind in owner.__mro__ if name in vars(kind)]
                # Tensor outlives `paddle`, and so may have members from an earlier source.
                if not known or isinstance(known[0], _Member):
                    member = _Member(f"{path}.{name}", owner, home, defined_as or name, borrower)
                    setattr(owner, name, member)


class _Member:
    def __init__(
        self, path: str, owner: type, home: str, defined_as: str, borrower: Borrower
    ) -> None:
        self._path, self._owner, self._home, self._defined_as = path, owner, home, defined_as
        self._borrower = borrower

    @cached_property
    def _value(self) -> Any:
        found = self._borrower.member(self._home, self._defined_as, self._owner)
        return _Unusable(self._path) if found is NOTHING else found

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        name = self._path.rpartition(".")[2]
        if instance is not None and hasattr(self._owner, "__getattr__"):
            # A layer's own parameters and sublayers come first, with or without a source.
            with suppress(AttributeError):
                return instance.__getattr__(name)
        if problem := self._borrower.source.problem:
            raise LackingAttribute.without_source(self._path, problem)
        with LOCK:  # Before the lock that `cached_property` has in Python 3.11, in every thread.
            value = self._value
        if instance is not None:
            self._borrower.note_use()
        return value.__get__(instance, owner) if hasattr(type(value), "__get__") else value


class _Unusable:
    """Stands for a compiled method or property: `hasattr` finds it, and any use of it fails."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __repr__(self) -> str:
        return f"<simamp lacks {self._path}>"

    def _fail(self, *arguments: object, **keywords: object) -> NoReturn:
        lacks(self._path)

    def __getattr__(self, name: str) -> NoReturn:
        raise LackingAttribute(f"simamp lacks {vars(self).get('_path')}.")

    __call__ = __bool__ = __iter__ = __len__ = __getitem__ = __index__ = __float__ = _fail
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __mul__ = _fail
    __hash__ = object.__hash__
