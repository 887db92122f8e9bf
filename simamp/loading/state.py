"""Borrowed modules keep state in globals. It is swapped whenever the Machine is.

Each holder of state is a cell. A Machine keeps how the cells differ from what loading left in them.
"""

import copy
import operator
import threading
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

from simamp.engine.machine import Machine, current_machine, running, watching_switches

_UNSET: Any = object()
_CODE = (type, FunctionType, ModuleType, property, staticmethod, classmethod)


class _Cell:
    """Holds values by key: a dict, an object's attributes, or a collection under the key None."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder
        self.settle()

    def settle(self) -> None:
        """Take what it holds now as pristine."""
        self.pristine, self._all = self.read(), list(self.values())

    def values(self) -> Collection[Any]:
        return self.holder.values()

    def is_untouched(self) -> bool:
        """Quick, since every cell is asked at every switch."""
        now = self.values()
        return len(now) == len(self._all) and all(map(operator.is_, now, self._all))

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
        return list(self.pristine.values())


class _Collection(_Cell):
    def read(self) -> dict[Any, Any]:
        return {None: list(self.holder)}

    def put(self, key: None, value: list[Any]) -> None:
        self.holder.clear()
        (self.holder.update if isinstance(self.holder, set) else self.holder.extend)(value)

    def values(self) -> Collection[Any]:
        return self.holder

    def parts(self) -> list[Any]:
        return list(self.holder)


class _Globals(_Cell):
    """Functions and classes are left out, so that patching one holds on every Machine."""

    def read(self) -> dict[Any, Any]:
        return _data_in(self.holder)

    def parts(self) -> list[Any]:
        return [value for name, value in self.holder.items() if not _is_special(name)]


class _Class(_Cell):
    def values(self) -> Collection[Any]:
        return vars(self.holder).values()

    def read(self) -> dict[Any, Any]:
        return _data_in(vars(self.holder))

    def put(self, key: str, value: Any) -> None:
        if value is not _UNSET:
            setattr(self.holder, key, value)
        elif key in vars(self.holder):
            delattr(self.holder, key)


def _data_in(names: Mapping[str, Any]) -> dict[str, Any]:
    return {k: x for k, x in names.items() if not isinstance(x, _CODE) and not _is_special(k)}


def _is_special(name: str) -> bool:
    return name[-2:] == "__" and name[2:-2].isalpha()


class _Changes(dict[_Cell, dict[Any, Any]]):
    """One Machine's."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Changes":
        memo.update({key: cell.holder for key, cell in _swapper.cells.items()})
        memo[id(_UNSET)] = _UNSET
        return _Changes({cell: copy.deepcopy(values, memo) for cell, values in self.items()})


class _Swapper:
    def __init__(self) -> None:
        #: By the id of the holder.
        self.cells: dict[int, _Cell] = {}
        self.lock = threading.RLock()
        #: The globals that are being loaded, outermost first.
        self.loading: list[dict[str, Any]] = []
        self._caches: dict[int, Any] = {}
        self._modules: set[str] = set()
        self._owner: _Changes | None = None
        self._for_good = ExitStack()

    def start(self) -> None:
        if self._owner is None:
            self._owner = current_machine().state(_Changes)
            self._for_good.enter_context(watching_switches(self._switch))

    def _switch(self, machine: Machine) -> None:
        with self.lock:
            leaving, coming = self._owner, machine.state(_Changes)
            if leaving is coming or leaving is None:
                return
            leaving.clear()
            leaving.update({cell: cell.changes() for cell in self._touched()})
            for cell, changes in leaving.items():
                for key in changes:
                    cell.put(key, cell.pristine.get(key, _UNSET))
            for cell, changes in coming.items():
                for key, value in changes.items():
                    cell.put(key, value)
            for cached in self._caches.values():
                cached.cache_clear()
            self._owner = coming

    def _touched(self) -> list[_Cell]:
        return [cell for cell in self.cells.values() if not cell.is_untouched()]

    def adopt(self, loaded: list[dict[str, Any]]) -> None:
        """Take what the cells now hold as pristine, and add cells for whatever is new in them."""
        self._modules.update(names["__name__"] for names in loaded)
        changed = self._touched()
        for cell in changed:
            cell.settle()
        changed += [self.cells.setdefault(id(names), _Globals(names)) for names in loaded]
        unseen = [part for cell in changed for part in cell.parts()]
        while unseen:
            value = unseen.pop()
            if isinstance(value, tuple):
                unseen += value
            elif hasattr(type(value), "cache_clear"):
                self._caches[id(value)] = value
            elif (new := self._cell_for(value)) and id(new.holder) not in self.cells:
                self.cells[id(new.holder)] = new
                unseen += new.parts()

    def _cell_for(self, value: Any) -> _Cell | None:
        if isinstance(value, dict):
            return _Cell(value)
        if isinstance(value, list | set | deque):
            return _Collection(value)
        kind = value if isinstance(value, type) else type(value)
        if kind.__module__ not in self._modules or issubclass(kind, Enum):
            return None
        if kind is value:
            return _Class(value)
        return _Cell(vars(value)) if kind.__dictoffset__ else None


_swapper = _Swapper()


@contextmanager
def loading(names: dict[str, Any]) -> Iterator[None]:
    """Run a module's statements on a Machine of their own, and keep what they leave for all."""
    with _swapper.lock:
        _swapper.loading.append(names)
        if len(_swapper.loading) > 1:
            yield
            return
        _swapper.start()
        with running(Machine(current_machine().device)):
            try:
                yield
            finally:
                loaded, _swapper.loading = _swapper.loading, []
                _swapper.adopt(loaded)
