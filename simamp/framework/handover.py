"""Built-in names that serve the plain cases, and hand the rest to Paddle's definitions of them."""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from simamp.errors import UnsupportedError

Definition = TypeVar("Definition", bound=Callable[..., object])


def paddles_own(module: str, name: str) -> Any:
    """What Paddle's source defines under this name, although one of our modules may hide it."""
    return sys.modules[module]._supplement.hidden(name)


def built_in_if(is_plain: Callable[..., bool]) -> Callable[[Definition], Definition]:
    """A call of the function or class goes to Paddle's unless `is_plain` holds of it."""

    def decorate(ours: Definition) -> Definition:
        def chosen(*args: object, **kwargs: object) -> Any:
            if is_plain(*args, **kwargs):
                return ours
            return paddles_own(ours.__module__, ours.__name__)

        if isinstance(ours, type):
            facts = {"__module__": ours.__module__, "__doc__": ours.__doc__, "__wrapped__": ours}
            return cast(Definition, _Front(ours.__name__, (), facts | {"_chosen": chosen}))

        @functools.wraps(ours)
        def either(*args: object, **kwargs: object) -> object:
            return chosen(*args, **kwargs)(*args, **kwargs)

        return cast(Definition, either)

    return decorate


class _Front(type):
    """An empty class. Each instance has the chosen class behind it, and so is an instance of both.

    Subclasses and patches thus work alike, whichever is chosen after they are made.
    """

    __wrapped__: type
    _chosen: Callable[..., type]

    def __call__(cls, *args: object, **kwargs: object) -> object:
        joined = cls if "_is_joined" in vars(cls) else _joined(cls, cls._chosen(*args, **kwargs))
        return type.__call__(joined, *args, **kwargs)

    def __getattr__(cls, name: str) -> object:
        ours = cls.__wrapped__
        if hasattr(ours, name) or name.startswith("__"):
            return _of_the_class_behind(ours, name)
        return getattr(paddles_own(ours.__module__, ours.__name__), name)

    def __dir__(cls) -> list[str]:
        """Programs look through it to learn what their Paddle supports."""
        ours = cls.__wrapped__
        names = {*super().__dir__(), *dir(ours)}
        with suppress(UnsupportedError):  # There is no source.
            names.update(dir(paddles_own(ours.__module__, ours.__name__)))
        return list(names)


def _of_the_class_behind(ours: type, name: str) -> object:
    """As in `Class.method(self)`, where only `self` tells whose method is meant."""
    member = getattr(ours, name)
    if not callable(member):
        return member

    @functools.wraps(member)
    def method(self: object, *args: object, **kwargs: object) -> object:
        return getattr(type(self).__bases__[-1], name)(self, *args, **kwargs)

    return method


@functools.cache
def _joined(front: type, behind: type) -> type:
    facts = {"__module__": front.__module__, "_is_joined": True}
    return _Front(front.__name__, (front, behind), facts)
