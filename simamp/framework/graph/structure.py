"""Taking the tensors out of nested lists, tuples and dicts, and putting others in their place."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any


class _Mark(Enum):
    HOLE = auto()


def flattened(value: object, kinds: tuple[type, ...]) -> tuple[object, list[Any]]:
    """`value` with a hole for each instance of `kinds`, and those."""
    leaves: list[Any] = []

    def take(x: object) -> object:
        if not isinstance(x, kinds):
            return x
        leaves.append(x)
        return _Mark.HOLE

    return _mapped(value, take), leaves


def filled(layout: object, leaves: Iterable[object]) -> Any:
    remaining = iter(leaves)
    return _mapped(layout, lambda x: next(remaining) if x is _Mark.HOLE else x)


def _mapped(x: Any, change: Callable[[object], object]) -> Any:
    """Dicts go by sorted keys, so that equal layouts have their holes in one order."""
    if isinstance(x, dict):
        changed = {key: _mapped(x[key], change) for key in sorted(x, key=str)}
        return {key: changed[key] for key in x}
    if isinstance(x, list | tuple):
        items = [_mapped(item, change) for item in x]
        return items if isinstance(x, list) else getattr(x, "_make", tuple)(items)
    return change(x)
