"""Borrowing the members that our Tensor, Layer and Optimizer lack."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, reduce
from types import ModuleType
from typing import Any, NoReturn

from simamp.framework.lacking import LackingAttribute, lacks
from simamp.loading.compiled import member_homes

#: Gives what a home defines under a name, for a class. Raises if there is no source to ask.
Finder = Callable[[str, str, type], object]


def add_members(paddle: ModuleType, find: Finder) -> None:
    for path, homes in member_homes().items():
        owner: Any = reduce(getattr, path.split(".")[1:], paddle)
        for home, entries in homes.items():
            for name, _, defined_as in (entry.partition("=") for entry in entries.split()):
                known = next((vars(c)[name] for c in owner.__mro__ if name in vars(c)), _Member)
                if known is _Member or isinstance(known, _Member):
                    member = _Member(f"{path}.{name}", owner, home, defined_as or name, find)
                    setattr(owner, name, member)


class _Member:
    def __init__(self, path: str, owner: type, home: str, defined_as: str, find: Finder) -> None:
        self._path, self._owner, self._home, self._defined_as = path, owner, home, defined_as
        self._find = find

    @cached_property
    def _value(self) -> Any:
        found = self._find(self._home, self._defined_as, self._owner)
        return _Unusable(self._path) if found is None else found

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        name = self._path.rpartition(".")[2]
        if instance is not None and hasattr(self._owner, "__getattr__"):
            # A layer's own parameters and sublayers come first, with or without a source.
            with suppress(AttributeError):
                return instance.__getattr__(name)
        try:
            value = self._value
        except LookupError as problem:
            raise LackingAttribute.without_source(self._path, str(problem)) from None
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
