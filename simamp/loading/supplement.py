"""Giving one module of `simamp.paddle` the names that Paddle has in it and we do not."""

import dis
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from simamp.errors import InputError
from simamp.framework.lacking import LackingAttribute, LackingImport, absent_class
from simamp.loading import state
from simamp.loading.adapters import ADAPTERS, DEFINITION_ADAPTERS
from simamp.loading.compiled import compiled_names
from simamp.loading.outline import Import, Outline
from simamp.loading.scope import NOTHING, Scope
from simamp.loading.stand_ins import STAND_INS

if TYPE_CHECKING:
    from simamp.loading.borrower import Borrower

# Python's own attributes of a module, which the source has no say in.
_MODULE_FACTS = frozenset(
    {"__all__", "__builtins__", "__file__", "__name__", "__package__", "__path__", "__wrapped__"}
)


class Supplement:
    def __init__(self, borrower: "Borrower", module: ModuleType, *, is_built_in: bool) -> None:
        self.module, self.path = module, module.__name__.removeprefix("simamp.")
        self.is_built_in = is_built_in
        #: Until one of ours has run, what it provides is not known.
        self.is_loading = is_built_in
        self._borrower, self._source = borrower, borrower.source
        self._has_run = is_built_in
        self._function_scopes: dict[str, Scope] = {}
        self._last_resort: Callable[[str], object] | None = None
        self._absent: dict[str, object] = {}
        self._hidden: dict[str, object] = {}
        #: What the names that a program has assigned to meant before.
        self._originals: dict[str, object] = {}

    @cached_property
    def _scope(self) -> Scope | None:
        file = self._source.path_of(self.path)
        if file is None or compiled_names(self.path):
            return None
        package = self.path if file.name == "__init__.py" else self.path.rpartition(".")[0]
        names = vars(self.module)
        if self.is_built_in:  # Apart from ours, where a helper may share a name with Paddle's.
            names = {"__name__": self.module.__name__, "__package__": f"simamp.{package}"}
        names["__file__"] = str(file)
        outline = Outline.of_file(file, package)
        return Scope(self._borrower, outline, names, self._around, self.provides)

    def run(self) -> None:
        """Run a module that is Paddle's alone. One that the user asked for has to run cleanly."""
        if self._has_run:
            return
        self._has_run, is_preferred = True, self._source.prefers(self.path)
        try:
            if self._scope is not None:
                self._scope.run_all(strictly=is_preferred)
        except Exception as error:
            if isinstance(error, InputError) or not is_preferred:
                raise
            raise InputError(
                f"{self._source.option_for(self.path)}: loading {self.path} failed with "
                f"{type(error).__name__}: {error}"
            ) from None
        # Python would ask it before us, even for the names whose imports still wait.
        self._last_resort = vars(self.module).pop("__getattr__", None)
        if adapt := ADAPTERS.get(self.path):
            adapt(self.module)
        for name, adapted in DEFINITION_ADAPTERS.get(self.path, {}).items():
            vars(self.module)[name] = adapted(vars(self.module)[name])

    # Looking names up.

    def provides(self, name: str) -> bool:
        """Whether the name is simamp's. A module's helpers are not in its `__all__`."""
        own = vars(self.module)
        if not self.is_built_in or name not in own or name in _MODULE_FACTS:
            return False
        return name in own.get("__all__", ()) or bool(own.get("__path__"))

    def find(self, name: str) -> object:
        own = vars(self.module)
        if self.provides(name):
            return own[name]
        if self._is_chosen_submodule(name) and (found := self._submodule(name)) is not NOTHING:
            return found
        with state.LOCK:
            self.run()
            if name in own and not self.is_built_in:
                return own[name]
            searches = (self._in_source, self._submodule, self._unlisted, self._absent_name)
            return next((x for search in searches if (x := search(name)) is not NOTHING), NOTHING)

    def original(self, name: str) -> object:
        """What an import gives, which runs late here, and on Paddle before any patch is made."""
        return self._originals[name] if name in self._originals else self.find(name)

    def hidden(self, name: str) -> object:
        """Paddle's own definition of a name, for the built-in one to hand over to."""
        with state.LOCK:
            if name not in self._hidden:
                found = NOTHING if self._scope is None else self._scope.find_hidden(name)
                if found is NOTHING:
                    raise self.error(f"{name}, beyond what is built in", LackingAttribute)
                adapted = DEFINITION_ADAPTERS.get(self.path, {}).get(name)
                self._hidden[name] = adapted(found) if adapted else found
        self._borrower.note_use()
        return self._hidden[name]

    def find_inside(self, outer: str, name: str, owner: type) -> object:
        """What the body of a class, or of a function that patches one, defines."""
        scope = self._scope
        if scope is None:
            return NOTHING
        if scope.outline.is_class(outer):
            return scope.class_member(outer, name, owner)
        if outer not in self._function_scopes:
            self._function_scopes[outer] = scope.inside(outer)
        return self._function_scopes[outer].find(name)

    def _is_chosen_submodule(self, name: str) -> bool:
        """In a package of ours, these are found without reading the source's `__init__.py`."""
        path = f"{self.path}.{name}"
        return self.is_built_in and (self._borrower.is_built_in(path) or self._source.prefers(path))

    def _in_source(self, name: str) -> object:
        if self._scope is None:
            return NOTHING
        last = self._scope.outline.givers.get(name, [None])[-1]
        if isinstance(last, Import) and (last.module, last.name) == (self.path, name):
            return NOTHING  # `from . import name`, which means the submodule.
        return self._scope.find(name, imports_only=self.is_loading)

    def _submodule(self, name: str) -> object:
        path = f"{self.path}.{name}"
        if name.isidentifier() and not name.endswith("__") and self._borrower.has(path):
            return import_module(f"simamp.{path}")
        return NOTHING

    def _unlisted(self, name: str) -> object:
        if self._scope is None or self.is_loading or name.endswith("__"):
            return NOTHING
        return self._scope.find_unlisted(name)

    def _absent_name(self, name: str) -> object:
        if name not in self._absent_names():
            return NOTHING
        if name not in self._absent:
            path = f"{self.path}.{name}".removeprefix("paddle.").replace("libpaddle", "core")
            problem = self._source.problem.rstrip(".")
            why = problem and f"it is borrowed from Paddle's source, but {problem}"
            self._absent[name] = absent_class(path, why)
        return self._absent[name]

    def _absent_names(self) -> frozenset[str]:
        """Those that can be imported, and not used."""
        if self._source.problem:
            return frozenset(STAND_INS.get(self.path, ()))
        return compiled_names(self.path)

    def _around(self, name: str) -> object:
        """Besides its own names, borrowed code sees ours, and its package's submodules."""
        return vars(self.module)[name] if self.provides(name) else self._submodule(name)

    # Answering for the module.

    def attribute(self, name: str, caller: FrameType) -> object:
        """One that is not in the module's dictionary."""
        is_pythons = name.endswith("__") and (self.is_loading or name in _MODULE_FACTS)
        if not is_pythons and (found := self.find(name)) is not NOTHING:
            # A submodule is found here only once, so counting it would depend on what ran before.
            if not isinstance(found, ModuleType) and not self._source.problem:
                self._borrower.note_use()
            return found
        # `from paddle import x` would replace the message of an AttributeError with its own.
        is_import = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
        if is_import and (loading := sys.modules.get(f"{self.module.__name__}.{name}")):
            return loading
        if self._last_resort is not None and not is_pythons:
            with suppress(AttributeError):
                return self._last_resort(name)
        raise self.error(name, LackingImport if is_import else LackingAttribute)

    def error(self, name: str, kind: type[LackingAttribute | LackingImport]) -> Exception:
        path = f"{self.path}.{name}"
        if self._source.problem:
            return kind.without_source(path, self._source.problem)
        if self._source.prefers(self.path):
            return kind(f"Paddle's source has no {path}.")
        return kind(f"simamp lacks {path}, and so does Paddle {self._source.version}.")

    def patch(self, name: str, value: object) -> None:
        """Follow a program's assignment to the module, or with NOTHING, its deletion."""
        if name.endswith("__") or self.is_loading or state.is_loading():
            return
        if name not in self._originals:
            self._originals[name] = self.find(name)
        scope, original = self._scope, self._originals[name]
        if self.is_built_in and scope is not None and name in scope.names:
            scope.names[name] = original if value is NOTHING else value

    def binds(self, name: str) -> bool:
        return self._scope is not None and name in self._scope.outline.givers

    def listed_in_source(self) -> list[str] | None:
        found: Any = NOTHING if self._scope is None else self._scope.find("__all__")
        return None if found is NOTHING else list(found)

    def listing(self) -> list[str]:
        given = () if self._scope is None else self._scope.outline.givers
        return sorted({*vars(self.module), *given, *self._absent_names()})

    def exported(self) -> list[str]:
        """What a user's `from module import *` takes: all of Paddle's that it would, and ours."""
        own = vars(self.module)
        listed = self.listed_in_source()
        if listed is None and (self._scope is not None or "__all__" not in own):
            listed = [name for name in self.listing() if not name.startswith("_")]
        ours = own.get("__all__", [name for name in own if not name.startswith("_")])
        ours = [*ours, *STAND_INS.get(self.path, ())] if self.is_built_in else []
        names = dict.fromkeys([*(listed or ()), *ours])
        return [name for name in names if hasattr(self.module, name)]


class SupplementedModule(ModuleType):
    """Every module of `simamp.paddle`, ours or borrowed."""

    __slots__ = ("_supplement",)
    _supplement: Supplement

    def __init__(self, name: str, borrower: "Borrower", *, is_built_in: bool) -> None:
        super().__init__(name)
        super().__setattr__("_supplement", Supplement(borrower, self, is_built_in=is_built_in))

    def __getattr__(self, name: str) -> Any:
        if self.__spec__ is None:  # Python is still making the module.
            raise AttributeError(name)
        return self._supplement.attribute(name, sys._getframe(1))

    def __setattr__(self, name: str, value: object) -> None:
        if not isinstance(value, SupplementedModule) or value.__name__ != f"{self.__name__}.{name}":
            self._supplement.patch(name, value)
        elif name in vars(self) or self._hides(name, value._supplement):
            return
        super().__setattr__(name, value)

    def _hides(self, name: str, submodule: Supplement) -> bool:
        """Importing a submodule binds it here, where Paddle may have a function of that name."""
        both_are_ours = self._supplement.is_built_in and submodule.is_built_in
        return not both_are_ours and self._supplement.binds(name)

    def __delattr__(self, name: str) -> None:
        self._supplement.patch(name, NOTHING)
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return self._supplement.listing()

    @property
    def __all__(self) -> list[str]:
        # simamp's own imports never look at the source.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith(("simamp.", "importlib")):
            return self._supplement.exported()
        if "__all__" not in vars(self):
            raise AttributeError("__all__")
        return vars(self)["__all__"]


def supplement_of(module: ModuleType) -> Supplement:
    assert isinstance(module, SupplementedModule), f"{module} was not imported by simamp's finder"
    return module._supplement
