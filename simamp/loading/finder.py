"""The finder of `simamp.paddle` and its modules, ours and borrowed."""

import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from simamp.errors import InputError
from simamp.framework.lacking import LackingModule
from simamp.framework.tensor import Tensor
from simamp.loading import state
from simamp.loading.borrower import Borrower
from simamp.loading.members import add_members
from simamp.loading.source import Choice, Source, is_within
from simamp.loading.supplement import SupplementedModule, supplement_of

_ROOT = "simamp.paddle"


class _Finder:
    def __init__(self) -> None:
        self.borrower = Borrower(Source(Choice()))

    def find_spec(self, fullname: str, path: Sequence[str] | None) -> ModuleSpec | None:
        borrower, name = self.borrower, fullname.removeprefix("simamp.")
        if borrower.is_built_in(name):
            spec = PathFinder.find_spec(fullname, path)
            if spec is not None and spec.origin is not None:
                spec.loader = _BuiltIn(fullname, spec.origin)
                if name == "paddle.base.libpaddle":  # The compiled library has modules inside.
                    spec.submodule_search_locations = spec.submodule_search_locations or []
            return spec
        if not borrower.can_borrow(name) and not borrower.source.problem:
            return None
        return ModuleSpec(fullname, _Borrowed(), is_package=borrower.is_package(name))


class _BuiltIn(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return SupplementedModule(spec.name, FINDER.borrower, is_built_in=True)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        supplement_of(module).is_loading = False
        if module.__name__ == _ROOT:
            add_members(module, FINDER.borrower)


class _Borrowed(Loader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        borrower, path = FINDER.borrower, spec.name.removeprefix("simamp.")
        if not borrower.can_borrow(path):
            error = LackingModule.without_source(f"the module {path}", borrower.source.problem)
            error.name = spec.name
            raise error
        return SupplementedModule(spec.name, borrower, is_built_in=False)

    def exec_module(self, module: ModuleType) -> None:
        # A thread that is loading may need this module, whose import lock is held here. So rather
        # than wait for that thread, leave the module to run when it is first asked for a name.
        if state.LOCK.acquire(blocking=False):
            try:
                supplement_of(module).run()
            finally:
                state.LOCK.release()


FINDER = _Finder()


def unload(package: str) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if is_within(name, package)}


@contextmanager
def borrowing(choice: Choice) -> Iterator[None]:
    """Inside, `simamp.paddle` is imported anew with this choice, unless it is the current one."""
    if choice == FINDER.borrower.source.choice:
        yield
        return
    package: dict[str, Any] = vars(sys.modules["simamp"])
    outer, modules, methods = FINDER.borrower, unload(_ROOT), dict(vars(Tensor))
    package.pop("paddle", None)
    FINDER.borrower = Borrower(Source(choice))
    try:
        if choice.prefer or choice.amp:
            _load_at_once(FINDER.borrower)
        yield
    finally:
        FINDER.borrower = outer
        unload(_ROOT)
        package.pop("paddle", None)
        if modules:
            sys.modules.update(modules)
            package["paddle"] = modules[_ROOT]
            for name, method in methods.items():
                if vars(Tensor).get(name) is not method:
                    setattr(Tensor, name, method)


def _load_at_once(borrower: Borrower) -> None:
    """So that a choice that cannot work says so before the script starts."""
    try:
        import_module(_ROOT)
    except (ImportError, AttributeError) as error:
        frames = traceback.walk_tb(error.__traceback__)
        modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
        paths = [name.removeprefix("simamp.") for name in modules if is_within(name, _ROOT)]
        needy = next(filter(borrower.is_built_in, reversed(paths)), "paddle")
        raise InputError(
            f"{borrower.source.options} is not supported: simamp's own {needy} needs the built-in "
            f"version. Prefer a larger or a smaller part. ({str(error).rstrip('.')}.)"
        ) from None
