"""Which of Paddle's modules can be had, and what the imports in borrowed code give."""

import builtins
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from simamp.engine.machine import current_machine
from simamp.framework.lacking import LackingImport, absent_class
from simamp.loading.compiled import compiled_names
from simamp.loading.outline import Import
from simamp.loading.scope import NOTHING
from simamp.loading.source import Borrowing, Source, is_within, module_file
from simamp.loading.substitutes import SUBSTITUTES
from simamp.loading.supplement import Supplement, supplement_of


class Borrower:
    """Modules go by Paddle's paths here, such as `paddle.nn`."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def is_built_in(self, path: str) -> bool:
        return _is_ours(path) and not self.source.prefers(path)

    def can_borrow(self, path: str) -> bool:
        is_compiled = not self.source.problem and bool(compiled_names(path))
        return is_compiled or self.source.path_of(path) is not None

    def has(self, path: str) -> bool:
        return self.is_built_in(path) or self.can_borrow(path)

    def is_package(self, path: str) -> bool:
        file = self.source.path_of(path)
        return file is None or file.name == "__init__.py"

    def member(self, home: str, name: str, owner: type) -> object:
        """A member from a module, or from `module:name`, a class or function in it; or NOTHING."""
        path, _, outer = home.partition(":")
        if not home or not self.can_borrow(path):
            return NOTHING
        module = _load(path)
        return module.find_inside(outer, name, owner) if outer else module.original(name)

    def imported(self, statement: Import) -> object:
        path, name = statement.module, statement.name
        if not is_within(path, "paddle"):
            return _foreign(statement)
        if name is None:
            module = _load(path).module
            return _load("paddle").module if statement.gives_root else module
        found = _load(path).original(name) if self.has(path) else NOTHING
        # Only another build has it, or only the whole source, of which this is one package.
        return absent_class(f"{path}.{name}".removeprefix("paddle.")) if found is NOTHING else found

    def starred(self, path: str, name: str) -> object:
        """What `from path import *` gives under `name`."""
        if not is_within(path, "paddle"):
            exported: dict[str, object] = {}
            exec(f"from {path} import *", exported)
            return exported.get(name, NOTHING)
        if not self.has(path):
            return NOTHING
        module = _load(path)
        listed = module.listed_in_source()
        is_public = not name.startswith("_") if listed is None else name in listed
        return module.original(name) if is_public else NOTHING

    def import_hook(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> object:
        """`__import__` for borrowed code, to which `paddle` is ours even where it is not to all."""
        if not level and not is_within(name, "paddle"):
            foreign = builtins.__import__(name, None, None, fromlist or ())
            return SUBSTITUTES.get(foreign.__name__, foreign)
        module = import_module(
            "." * level + name if level else f"simamp.{name}",
            str((globals or {}).get("__package__")),
        )
        return _WithoutHelpers(supplement_of(module)) if fromlist else _load("paddle").module

    def note_use(self) -> None:
        current_machine().state(Borrowing).version = self.source.version


class _WithoutHelpers:
    """A module as a borrowed function's `from module import name` sees it."""

    def __init__(self, module: Supplement) -> None:
        self.__module = module

    def __getattr__(self, name: str) -> object:
        if (found := self.__module.find(name)) is NOTHING:
            raise self.__module.error(name, LackingImport)
        return found


@cache
def _is_ours(path: str) -> bool:
    return module_file(Path(__file__).parent.parent.joinpath(*path.split("."))) is not None


def _load(path: str) -> Supplement:
    return supplement_of(import_module(f"simamp.{path}"))


def _foreign(statement: Import) -> object:
    """What an import of anything but Paddle gives."""
    path, name = statement.module, statement.name
    module: ModuleType = SUBSTITUTES.get(path) or import_module(path)
    if name is None:
        return (
            sys.modules[path.partition(".")[0]] if statement.gives_root and "." in path else module
        )
    return getattr(module, name) if hasattr(module, name) else import_module(f"{path}.{name}")
