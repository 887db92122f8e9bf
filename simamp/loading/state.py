"""Borrowed modules keep state in globals. It is swapped whenever the Machine is.

Each holder of state is a cell. A Machine keeps how the cells differ from what loading left in them.
"""

import copy
import operator
import threading
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from enum import Enum
from itertools import chain
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from simamp.engine.machine import Machine, current_machine, running, watching_switches

#: Held while borrowed statements run, and while state is swapped.
LOCK = threading.RLock()
_UNSET: Any = object()
# How many cells are watched together.
_BATCH = 16
# A dict this long is a table of facts, such as every op's signature. Its rows are not watched.
_TABLE = 256
_CODE = (type, FunctionType, BuiltinFunctionType, ModuleType, property, staticmethod, classmethod)


def is_code(value: object) -> bool:
    return issubclass(type(value), _CODE)


class _Cell:
    """Holds values by key: a dict, an object's attributes, or a collection under the key None."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder
        self.settle()

    def settle(self) -> None:
        """Take what it holds now as pristine."""
        self.pristine = self.read()

    def views(self) -> list[Collection[Any]]:
        """Live ones, in which any change shows."""
        return [self.holder.keys(), self.holder.values()]

    def read(self) -> dict[Any, Any]:
        return dict(self.holder)

    def put(self, key: Any, value: Any) -> None:
        if value is _UNSET:
            self.holder.pop(key, None)
        else:
            self.holder[key] = value

    def changes(self) -> dict[Any, Any]:
        now, before = self.read(), self.pristine
        gone = dict.fromkeys(before.keys() - now.keys(), _UNSET)
        return gone | {key: x for key, x in now.items() if before.get(key, _UNSET) is not x}

    def parts(self) -> list[Any]:
        return list(self.pristine.values()) if len(self.pristine) < _TABLE else []


class _Collection(_Cell):
    def read(self) -> dict[Any, Any]:
        return {None: list(self.holder)}

    def put(self, key: None, value: list[Any]) -> None:
        self.holder.clear()
        (self.holder.update if isinstance(self.holder, set) else self.holder.extend)(value)

    def views(self) -> list[Collection[Any]]:
        return [self.holder]

    def changes(self) -> dict[Any, Any]:
        now = self.read()
        return {} if _same(now[None], self.pristine[None]) else now

    def parts(self) -> list[Any]:
        return list(self.holder)


class _Namespace(_Cell):
    """Names of functions and classes are left out, so that patching one holds on every Machine."""

    def __init__(self, holder: Any, names: Mapping[str, Any], imported: Iterable[str] = ()) -> None:
        self._names, self._left_out = names, set(imported)
        super().__init__(holder)

    def settle(self) -> None:
        self._left_out.update(name for name, value in self._names.items() if is_code(value))
        super().settle()

    def views(self) -> list[Collection[Any]]:
        return [self._names.values()]

    def read(self) -> dict[Any, Any]:
        return {
            name: value
            for name, value in self._names.items()
            if not (name in self._left_out or is_code(value) or _is_special(name))
        }

    def parts(self) -> list[Any]:
        return [value for name, value in self._names.items() if not _is_special(name)]


class _Class(_Namespace):
    def put(self, key: str, value: Any) -> None:
        if value is not _UNSET:
            setattr(self.holder, key, value)
        elif key in vars(self.holder):
            delattr(self.holder, key)


class _Watch:
    """Tells quickly whether any of some cells has changed, which is asked at every switch."""

    def __init__(self, cells: list[_Cell]) -> None:
        self.cells = cells
        self._views = [view for cell in cells for view in (*cell.views(), (_UNSET,))]
        self.reset()

    def reset(self) -> None:
        self._seen = list(chain.from_iterable(self._views))

    def is_tripped(self) -> bool:
        return not all(map(operator.is_, chain.from_iterable(self._views), self._seen))


def _same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _is_special(name: str) -> bool:
    return name[-2:] == "__" and name[2:-2].isalpha()


class _Changes(dict[_Cell, dict[Any, Any]]):
    """One Machine's."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Changes":
        memo.update({key: cell.holder for key, cell in _swapper.cells.items()})
        memo[id(_UNSET)] = _UNSET
        now = _swapper.changes() if self is _swapper.owner else self
        return _Changes({cell: copy.deepcopy(values, memo) for cell, values in now.items()})


class _Swapper:
    def __init__(self) -> None:
        #: By the id of the holder.
        self.cells: dict[int, _Cell] = {}
        #: Whose changes the cells hold now.
        self.owner: _Changes | None = None
        #: The globals that are being loaded, outermost first, each with the names that it imports.
        self.loading: list[tuple[dict[str, Any], Iterable[str]]] = []
        #: The changes of the Machine that last loaded, which are none: they have become pristine.
        self._adopted: _Changes | None = None
        self._watches: list[_Watch] = []
        self._caches: dict[int, Any] = {}
        self._modules: set[str] = set()
        self._for_good = ExitStack()

    def start(self) -> None:
        if self.owner is None:
            self.owner = current_machine().state(_Changes)
            self._for_good.enter_context(watching_switches(self._switch))

    def changes(self) -> dict[_Cell, dict[Any, Any]]:
        cells = (cell for watch in self._watches if watch.is_tripped() for cell in watch.cells)
        return {cell: changes for cell in cells if (changes := cell.changes())}

    def _switch(self, machine: Machine) -> None:
        with LOCK:
            leaving, coming = self.owner, machine.state(_Changes)
            if leaving is coming or leaving is None:
                return
            leaving.clear()
            if leaving is not self._adopted:
                leaving.update(self.changes())
            for cell, changes in leaving.items():
                for key in changes:
                    cell.put(key, cell.pristine.get(key, _UNSET))
            for cell, changes in coming.items():
                for key, value in changes.items():
                    cell.put(key, value)
            for cached in self._caches.values():
                cached.cache_clear()
            self.owner = coming

    def adopt(self) -> None:
        """Take what the cells now hold as pristine, and add cells for whatever is new in them."""
        loaded, self.loading, self._adopted = self.loading, [], self.owner
        self._modules.update(names["__name__"] for names, _ in loaded)
        changed: list[_Cell] = []
        for watch in filter(_Watch.is_tripped, self._watches):
            watch.reset()
            changed += watch.cells
        for cell in changed:
            cell.settle()
        new: dict[int, _Cell] = {
            id(names): _Namespace(names, names, imported)
            for names, imported in loaded
            if id(names) not in self.cells
        }
        unseen = [part for cell in (*changed, *new.values()) for part in cell.parts()]
        while unseen:
            value = unseen.pop()
            if issubclass(type(value), tuple):
                unseen += value
            elif hasattr(type(value), "cache_clear"):
                self._caches[id(value)] = value
            elif (holder := self._holder_in(value)) is not None and not (
                id(holder) in self.cells or id(holder) in new
            ):
                new[id(holder)] = cell = _cell_for(holder)
                unseen += cell.parts()
        self.cells |= new
        cells = list(new.values())
        self._watches += [_Watch(cells[i : i + _BATCH]) for i in range(0, len(cells), _BATCH)]

    def _holder_in(self, value: Any) -> Any:
        """What holds its state, if it is a container or of a borrowed class."""
        if issubclass(type(value), dict | list | set | deque):
            return value
        kind = value if issubclass(type(value), type) else type(value)
        is_borrowed = kind.__module__ in self._modules and not issubclass(kind, Enum)
        if kind is value:
            return value if is_borrowed else None
        return (
            vars(value)
            if kind is threading.local or (is_borrowed and kind.__dictoffset__)
            else None
        )


def _cell_for(holder: Any) -> _Cell:
    if isinstance(holder, type):
        return _Class(holder, vars(holder))
    return _Cell(holder) if isinstance(holder, dict) else _Collection(holder)


_swapper = _Swapper()


def is_loading() -> bool:
    with LOCK:
        return bool(_swapper.loading)


@contextmanager
def loading(names: dict[str, Any], imported: Iterable[str]) -> Iterator[None]:
    """Run a module's statements on a Machine of their own, and keep what they leave for all."""
    with LOCK:
        _swapper.loading.append((names, imported))
        if len(_swapper.loading) > 1:
            yield
            return
        _swapper.start()
        with running(Machine(current_machine().device)):
            try:
                yield
            finally:
                _swapper.adopt()
