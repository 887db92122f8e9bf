"""Running a body of Paddle's source, with each global name found when it is first needed."""

import builtins
from collections.abc import Callable
from typing import Any, Protocol

from simamp.errors import UnsupportedError
from simamp.framework.lacking import undefined
from simamp.loading.outline import Code, Import, Outline, Statement
from simamp.loading.state import LOCK, is_code, loading

#: What a look-up gives when there is no such name.
NOTHING: Any = object()


class Host(Protocol):
    """What a scope needs from the importer."""

    def imported(self, statement: Import) -> object: ...

    def starred(self, path: str, name: str) -> object: ...

    def import_hook(self, name: str, *arguments: Any, **keywords: Any) -> object: ...

    def note_use(self) -> None: ...


class Scope:
    """`outer` gives the names that the body does not, and those for which `is_outer` holds."""

    def __init__(
        self,
        host: Host,
        outline: Outline,
        names: dict[str, Any],
        outer: Callable[[str], object],
        is_outer: Callable[[str], bool] = lambda name: False,
    ) -> None:
        self.host, self.outline, self.names = host, outline, names
        self._outer, self._is_outer = outer, is_outer
        self._imported: dict[Import, object] = {}
        #: What the body has defined under the names for which `is_outer` holds.
        self._hidden: dict[str, object] = {}
        names["__builtins__"] = _Builtins(self)

    def run_all(self, *, strictly: bool) -> None:
        """As Python runs a module, but for its imports."""
        with loading(self.names, self.outline.imported):
            for code in self.outline.code:
                if not (code.has_run or code.asks_for_build) and self._holds(code):
                    self._run(code, strictly=strictly)

    def find(self, name: str, *, imports_only: bool = False) -> object:
        if self._is_outer(name):
            return self._outer(name)
        givers = [giver for giver in self.outline.givers.get(name, ()) if self._holds(giver)]
        if not imports_only and not (givers and isinstance(givers[-1], Import)):
            names = self._after([giver for giver in givers if isinstance(giver, Code)])
            if name in names:
                return names[name]
        # `import a.b` and `import a.c` both give `a`, and both are needed.
        values = [self._import(giver) for giver in givers if isinstance(giver, Import)]
        return values[-1] if values else NOTHING

    def find_hidden(self, name: str) -> object:
        """What the body itself defines, even where `outer` has the name."""
        if not self._is_outer(name):
            return self.find(name)
        self._after([code for code in self.outline.code if name in code.names])
        return self._hidden.get(name, NOTHING)

    def find_unlisted(self, name: str) -> object:
        """A name that a star import gives, or code that writes to `globals()`."""
        for star in reversed(self.outline.stars):
            if self._holds(star) and (value := self.host.starred(star.module, name)) is not NOTHING:
                return value
        return self._after([c for c in self.outline.code if c.writes_globals]).get(name, NOTHING)

    def find_global(self, name: str) -> object:
        """A name as the code inside sees it."""
        if name in self.names:
            return self.names[name]
        if (value := self.find(name)) is NOTHING and (value := self._outer(name)) is NOTHING:
            return vars(builtins)[name] if name in vars(builtins) else self.find_unlisted(name)
        return value

    def inside(self, function: str) -> "Scope":
        """The body of one of its functions, as if that were a module."""
        names = {key: self.names[key] for key in ("__name__", "__package__")}
        return Scope(self.host, self.outline.inside(function), names, self.find_global)

    def class_member(self, kind: str, name: str, owner: type) -> object:
        """Run what defines `name` in the body of the class `kind`, among the members of `owner`."""
        outline = self.outline.inside(kind)
        members = {key: member for key, member in vars(owner).items() if key != name}
        for code in outline.code:
            if name in code.names:
                exec(outline.compiled(code), self.names, members)
        return members.get(name, NOTHING)

    def _after(self, codes: list[Code]) -> dict[str, Any]:
        """The names, once these statements have run."""
        if any(code.asks_for_build for code in codes):
            passing = dict(self.names)
            for code in codes:
                exec(self.outline.compiled(code), self.names, passing)
            return passing
        with LOCK:
            if not all(code.has_run for code in codes):
                with loading(self.names, self.outline.imported):
                    for code in codes:
                        if not code.has_run:
                            self._run(code, strictly=False)
        return self.names

    def _run(self, code: Code, *, strictly: bool) -> None:
        code.has_run = True
        try:
            exec(self.outline.compiled(code), self.names)
        except Exception as error:
            if not isinstance(error, UnsupportedError) and (strictly or not code.names):
                raise
            self._leave_undefined(code, error)
        except BaseException:  # An interruption is no verdict on the statement.
            code.has_run = False
            raise
        for name in filter(self._is_outer, list(self.names) if code.writes_globals else code.names):
            if name in self.names:
                self._hidden[name] = self.names.pop(name)

    def _leave_undefined(self, code: Code, error: Exception) -> None:
        """A statement that fails leaves names that fail when they are used, and say why."""
        module = self.names["__name__"].removeprefix("simamp.paddle")
        why = (
            f"defining it at {self.outline.file}:{code.line} failed with "
            f"{type(error).__name__}: {str(error).rstrip('.')}"
        )
        for name in code.names - self.outline.imported:
            self.names[name] = undefined(f"{module}.{name}".lstrip("."), why)

    def _import(self, statement: Import) -> object:
        if statement in self._imported:
            return self._imported[statement]
        value = self.host.imported(statement)
        if is_code(value):  # Anything else may be one Machine's own.
            self._imported[statement] = value
        return value

    def _holds(self, statement: Statement) -> bool:
        return all(eval(condition, self.names) for condition in statement.conditions)


class _Builtins(dict[str, Any]):
    """Python looks here for whatever a function's globals lack, so here names can come late."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(vars(builtins), __import__=scope.host.import_hook)
        self._scope = scope

    def __getitem__(self, name: str) -> object:
        self._scope.host.note_use()
        if name == "__import__":
            return super().__getitem__(name)
        try:
            value = self._scope.find_global(name)
        except KeyError as error:  # Python would take it for a name that is not defined.
            raise ImportError(f"loading {name} for {self._scope.outline.file} failed") from error
        if value is NOTHING:
            raise KeyError(name)
        return value
