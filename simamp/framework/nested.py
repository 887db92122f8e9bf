"""Walking nested containers, which may be shared, cyclic or deep, in time linear in their size."""

from argparse import Namespace
from collections import deque
from collections.abc import Callable, Generator, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

_Walk = Generator[Any, Any, Any]
_ATOMS = frozenset({type(None), bool, int, float, str, bytes})


class Fields:
    """Stands for an instance of `kind`, which `replaced` makes without calling its constructor."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.values: dict[str, Any] = {}

    def __setstate__(self, values: object) -> None:
        if type(values) is not dict:
            raise TypeError(f"fields cannot be made of a {type(values).__name__}")
        self.values = values


def within(root: object) -> Iterator[Any]:
    """`root`, and all that its dicts, lists and tuples hold."""
    seen, waiting = set(), [root]
    while waiting:
        yield (x := waiting.pop())
        if isinstance(x, dict | list | tuple | deque) and id(x) not in seen:
            seen.add(id(x))
            waiting.extend(x.values() if isinstance(x, dict) else x)


def replaced(root: Any, replacement: Callable[[Any], Any]) -> Any:
    """Put in, depth first, each `replacement(x)` that is not NotImplemented.

    Containers that can change do so in place. One that was shared stays shared.
    """
    done: dict[int, tuple[Any, Any]] = {}  # Holds the original too, so that its id stays its own.
    walks: list[_Walk] = [_each([root])]
    answer = None
    while walks:
        try:
            x = walks[-1].send(answer)
        except StopIteration as stop:
            walks.pop()
            answer = stop.value
            continue
        if type(x) in _ATOMS:
            answer = x
        elif id(x) in done:
            answer = done[id(x)][1]
        elif (answer := replacement(x)) is NotImplemented:
            walks.append(_rebuilt(x, done))
            answer = None
    return answer[0]  # type: ignore[index]


def _each(items: Any) -> _Walk:
    results = []
    for item in list(items):
        results.append((yield item))
    return results


def _rebuilt(x: Any, done: dict[int, tuple[Any, Any]]) -> _Walk:
    if isinstance(x, tuple | frozenset):
        # A cycle through it may have finished it meanwhile.
        return done.setdefault(id(x), (x, type(x)((yield from _each(x)))))[1]
    result: Any = np.asarray(x) if isinstance(x, np.ndarray) else x
    if isinstance(x, Fields):
        result = object.__new__(x.kind)
    done[id(x)] = x, result
    if isinstance(x, Fields):
        vars(result).update((yield x.values))
    elif isinstance(x, dict | Namespace | SimpleNamespace):
        table = x if isinstance(x, dict) else vars(x)
        keys, values = (yield from _each(table)), (yield from _each(table.values()))
        table.clear()
        for key, value in zip(keys, values, strict=True):
            table[key] = value
    elif isinstance(x, list | deque | set):
        items = yield from _each(x)
        x.clear()
        (x.update if isinstance(x, set) else x.extend)(items)
    elif isinstance(x, np.ndarray) and x.dtype == object:
        for index in np.ndindex(x.shape) if x.size else ():
            result[index] = yield result[index]
    return result
