"""Paddle has modules that can be called, and constants that here depend on the Machine."""

import sys
from collections.abc import Callable
from types import ModuleType


def give_module(name: str, **members: object) -> None:
    """Add methods or properties, which only a class can have, to a module."""
    module = sys.modules[name]
    module.__class__ = type(type(module).__name__, (type(module),), {"__slots__": (), **members})


def call_as(module: ModuleType, find: Callable[[], Callable[..., object]]) -> None:
    """What is called is found only then, since it may have to be borrowed."""
    give_module(module.__name__, __call__=lambda _, *args, **kwargs: find()(*args, **kwargs))
