"""The finder of `simamp.paddle` and its modules, ours and borrowed."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from simamp.framework.lacking import LackingModule
from simamp.framework.tensor import Tensor
from simamp.loading.borrower import Borrower, Supplement
from simamp.loading.members import add_members
from simamp.loading.source import Choice, Source, is_within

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


class _Module(ModuleType):
    __slots__ = ("_supplement",)
    _supplement: Supplement

    def __getattr__(self, name: str) -> Any:
        if name == "_supplement":
            raise AttributeError(name)
        return self._supplement.missing(name)

    @property
    def __all__(self) -> list[str]:
        # simamp's own imports never look at the source.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith(("simamp.", "importlib")):
            return self._supplement.exported()
        if "__all__" not in vars(self):
            raise AttributeError("__all__")
        return vars(self)["__all__"]

    def __dir__(self) -> list[str]:
        return self._supplement.listing()

    def __setattr__(self, name: str, value: object) -> None:
        """Importing a submodule binds it here, where Paddle may have a function of that name."""
        if isinstance(value, ModuleType) and value.__name__ == f"{self.__name__}.{name}":
            is_ours = isinstance(value.__loader__, _BuiltIn) and isinstance(
                self.__loader__, _BuiltIn
            )
            if name in vars(self) or (not is_ours and self._supplement.binds(name)):
                return
        super().__setattr__(name, value)


class _BuiltIn(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        supplement = FINDER.borrower.attach(module, is_built_in=True)
        super().exec_module(module)
        supplement.is_loading = False
        if not FINDER.borrower.source.problem:
            _drop_stand_ins(vars(module))
        if module.__name__ == _ROOT:
            add_members(module, FINDER.borrower.member)


def _drop_stand_ins(names: dict[str, Any]) -> None:
    for name in list(names.get("__all__", ())):
        if "gives_way" in getattr(names.get(name), "__dict__", ()):
            names["__all__"].remove(name)
            del names[name]


class _Borrowed(Loader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        borrower, path = FINDER.borrower, module.__name__.removeprefix("simamp.")
        if not borrower.can_borrow(path):
            error = LackingModule.without_source(f"the module {path}", borrower.source.problem)
            error.name = module.__name__
            raise error
        borrower.attach(module, is_built_in=False).run()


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
            import_module(_ROOT)  # So that a source that will not load says so at once.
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
