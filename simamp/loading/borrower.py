"""Giving the modules of `simamp.paddle` the names that Paddle has and we do not."""

import ast
import builtins
import dis
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from simamp.engine.machine import current_machine
from simamp.errors import InputError
from simamp.framework.lacking import LackingAttribute, LackingImport, absent_class
from simamp.loading.adapters import ADAPTERS
from simamp.loading.compiled import compiled_names
from simamp.loading.outline import Import, Outline
from simamp.loading.scope import NOTHING, Scope
from simamp.loading.source import Borrowing, Source, module_file
from simamp.loading.substitutes import SUBSTITUTES

_OURS = Path(__file__).parent.parent
# Python's own attributes of a module, which the source has no say in.
_MODULE_FACTS = frozenset(
    {"__all__", "__builtins__", "__file__", "__name__", "__package__", "__path__", "__wrapped__"}
)


class Borrower:
    """Modules go by Paddle's paths here, such as `paddle.nn`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._modules: dict[str, Supplement] = {}

    def is_built_in(self, path: str) -> bool:
        ours = module_file(_OURS.joinpath(*path.split(".")))
        return ours is not None and not self.source.prefers(path)

    def can_borrow(self, path: str) -> bool:
        is_compiled = not self.source.problem and bool(compiled_names(path))
        return is_compiled or self.source.path_of(path) is not None

    def is_package(self, path: str) -> bool:
        file = self.source.path_of(path)
        return file is None or file.name == "__init__.py"

    def attach(self, module: ModuleType, *, is_built_in: bool) -> "Supplement":
        attached = Supplement(self, module, is_built_in)
        self._modules[attached.path] = attached
        setattr(module, "_supplement", attached)  # noqa: B010
        return attached

    def member(self, home: str, name: str, owner: type) -> object:
        """A member from a module, or from `module:name`, a class or function in it; or None."""
        if self.source.problem:
            raise LookupError(self.source.problem)
        path, _, outer = home.partition(":")
        if not home or not self.can_borrow(path):
            return None
        module = self._module(path)
        found = module.inner(outer, name, owner) if outer else module.find(name)
        return None if found is NOTHING else found

    def _module(self, path: str) -> "Supplement":
        import_module(f"simamp.{path}")
        return self._modules[path]

    def imported(self, statement: Import) -> object:
        path, name = statement.module, statement.name
        root = path.partition(".")[0]
        if name is None:
            if root == "paddle":
                return self._module(root if statement.gives_root else path).module
            module = import_module(path)
            return SUBSTITUTES.get(path) or (sys.modules[root] if statement.gives_root else module)
        if root != "paddle":
            return getattr(SUBSTITUTES.get(path) or __import__(path, fromlist=[name]), name)
        found = self._module(path).find(name) if self._exists(path) else NOTHING
        # Only another build has it, or only the whole source, of which this is one package.
        return absent_class(f"{path}.{name}".removeprefix("paddle.")) if found is NOTHING else found

    def _exists(self, path: str) -> bool:
        return self.is_built_in(path) or self.can_borrow(path)

    def starred(self, module: str, name: str) -> object:
        if module.partition(".")[0] != "paddle":
            exported: dict[str, object] = {}
            exec(f"from {module} import *", exported)
            return exported.get(name, NOTHING)
        if not self._exists(module):
            return NOTHING
        found = self._module(module)
        listed = found.listed_in_source()
        is_public = not name.startswith("_") if listed is None else name in listed
        return found.find(name) if is_public else NOTHING

    def import_hook(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> object:
        """`__import__` for borrowed code, to which `paddle` is ours even where it is not to all."""
        if not level and name.partition(".")[0] != "paddle":
            return SUBSTITUTES.get(name) or builtins.__import__(name, None, None, fromlist or ())
        module = import_module(
            "." * level + name if level else f"simamp.{name}",
            str((globals or {}).get("__package__")),
        )
        if not fromlist:
            return self._module("paddle").module
        return _Exports(self._module(module.__name__.removeprefix("simamp.")))

    def note_use(self) -> None:
        current_machine().state(Borrowing).version = self.source.version


class _Exports:
    """A module as `from module import name` sees it, which is without our own helpers."""

    def __init__(self, module: "Supplement") -> None:
        self.__module = module

    def __getattr__(self, name: str) -> object:
        if (found := self.__module.find(name)) is NOTHING:
            raise self.__module.error(name, LackingImport)
        return found


class Supplement:
    def __init__(self, borrower: Borrower, module: ModuleType, is_built_in: bool) -> None:
        self.module, self.path = module, module.__name__.removeprefix("simamp.")
        #: Until one of ours has run, what it provides is not known.
        self.is_loading = is_built_in
        self._borrower, self._is_built_in = borrower, is_built_in
        self._inner: dict[str, Scope] = {}

    def __contains__(self, name: object) -> bool:
        """Whether simamp provides the name. A module's helpers are not in its `__all__`."""
        own = vars(self.module)
        if not self._is_built_in or name not in own or name in _MODULE_FACTS:
            return False
        return name in own.get("__all__", ()) or bool(own.get("__path__"))

    @cached_property
    def scope(self) -> Scope | None:
        file = self._borrower.source.path_of(self.path)
        if file is None or compiled_names(self.path):
            return None
        package = self.path if file.name == "__init__.py" else self.path.rpartition(".")[0]
        names = vars(self.module)
        if self._is_built_in:
            names = {"__name__": self.module.__name__, "__package__": f"simamp.{package}"}
        names["__file__"] = str(file)
        return Scope(self._borrower, Outline.of_file(file, package), names, self._around, self)

    def _around(self, name: str) -> object:
        """A package's code also sees its submodules."""
        return vars(self.module)[name] if name in self else self._submodule(name)

    def run(self) -> None:
        """Run a module that is Paddle's alone. One that the user asked for has to run cleanly."""
        source = self._borrower.source
        self._borrower.note_use()
        try:
            if self.scope is not None:
                self.scope.run_all(strictly=source.prefers(self.path))
        except Exception as error:
            if isinstance(error, InputError) or not source.prefers(self.path):
                raise
            raise InputError(
                f"{source.option_for(self.path)}: loading {self.path} failed with "
                f"{type(error).__name__}: {error}"
            ) from None
        if adapt := ADAPTERS.get(self.path):
            adapt(self.module)

    def find(self, name: str) -> object:
        own = vars(self.module)
        if name in self or (name in own and not self._is_built_in):
            return own[name]
        if self._is_built_in and (found := self._submodule(name, built_in=True)) is not NOTHING:
            return found
        scope, found = self.scope, NOTHING
        if scope is not None and not self._imports_itself(scope, name):
            found = scope.find(name, imports_only=self.is_loading)
        if found is NOTHING:
            found = self._submodule(name)
        if found is NOTHING and scope is not None and not name.endswith("__"):
            found = NOTHING if self.is_loading else scope.find_unlisted(name)
        if found is NOTHING and not self._borrower.source.problem:
            found = self._compiled(name)
        if found is not NOTHING:
            self._borrower.note_use()
        return found

    def _imports_itself(self, scope: Scope, name: str) -> bool:
        last = scope.outline.givers.get(name, [None])[-1]
        return isinstance(last, Import) and (last.module, last.name) == (self.path, name)

    def _submodule(self, name: str, *, built_in: bool = False) -> object:
        path, borrower = f"{self.path}.{name}", self._borrower
        if not name.isidentifier() or name.endswith("__"):
            return NOTHING
        if borrower.is_built_in(path) or borrower.source.prefers(path) > self._is_preferred:
            return import_module(f"simamp.{path}") if borrower._exists(path) else NOTHING
        if not built_in and borrower.can_borrow(path):
            return import_module(f"simamp.{path}")
        return NOTHING

    @property
    def _is_preferred(self) -> bool:
        return self._borrower.source.prefers(self.path)

    @cached_property
    def _absent(self) -> dict[str, object]:
        return {}

    def _compiled(self, name: str) -> object:
        if name not in compiled_names(self.path):
            return NOTHING
        path = f"{self.path}.{name}".removeprefix("paddle.").replace("libpaddle", "core")
        return self._absent.setdefault(name, absent_class(path))

    def inner(self, outer: str, name: str, owner: type) -> object:
        """What the body of a class, or of a function that patches one, defines."""
        scope = self.scope
        if scope is None:
            return NOTHING
        outline = scope.outline.inside(outer)
        if any(
            isinstance(getattr(giver, "node", None), ast.ClassDef)
            for giver in scope.outline.givers.get(outer, ())
        ):
            members = dict(vars(owner))
            members.pop(name, None)
            for code in outline.code:
                if name in code.names:
                    exec(outline.compiled(code), scope.names, members)
            return members.get(name, NOTHING)
        if outer not in self._inner:
            names = {key: scope.names[key] for key in ("__name__", "__package__")}
            self._inner[outer] = Scope(self._borrower, outline, names, scope.find_global)
        return self._inner[outer].find(name)

    def listed_in_source(self) -> list[str] | None:
        found: Any = NOTHING if self.scope is None else self.scope.find("__all__")
        return None if found is NOTHING else list(found)

    def missing(self, name: str) -> object:
        """The module's `__getattr__`."""
        is_pythons = name.endswith("__") and (self.is_loading or name in _MODULE_FACTS)
        if not is_pythons and (found := self.find(name)) is not NOTHING:
            return found
        caller = sys._getframe(2)
        # `from paddle import x` would replace the message of an AttributeError with its own.
        is_import = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
        if is_import and (loading := sys.modules.get(f"{self.module.__name__}.{name}")):
            return loading
        raise self.error(name, LackingImport if is_import else LackingAttribute)

    def exported(self) -> list[str]:
        """What a user's `from module import *` takes: all of Paddle's that it would, and ours."""
        own = vars(self.module)
        listed = self.listed_in_source()
        if listed is None and (self.scope is not None or "__all__" not in own):
            listed = [name for name in self.listing() if not name.startswith("_")]
        ours = own.get("__all__", [name for name in own if not name.startswith("_")])
        names = dict.fromkeys([*(listed or ()), *(ours if self._is_built_in else ())])
        return [name for name in names if hasattr(self.module, name)]

    def error(self, name: str, kind: type[LackingAttribute | LackingImport]) -> Exception:
        path, problem = f"{self.path}.{name}", self._borrower.source.problem
        if problem:
            return kind.without_source(path, problem)
        return kind(f"simamp lacks {path}, and so does Paddle {self._borrower.source.version}.")

    def binds(self, name: str) -> bool:
        return self.scope is not None and name in self.scope.outline.givers

    def listing(self) -> list[str]:
        """The module's `__dir__`."""
        given = () if self.scope is None else self.scope.outline.givers
        compiled = () if self._borrower.source.problem else compiled_names(self.path)
        return sorted({*vars(self.module), *given, *compiled})
