"""Running a body of Paddle's source, with each global name found when it is first needed."""

import builtins
from collections.abc import Callable, Container
from typing import Any, Protocol

from simamp.errors import UnsupportedError
from simamp.framework.lacking import absent_class
from simamp.loading.outline import Code, Import, Outline, Statement
from simamp.loading.state import loading

#: What a look-up gives when there is no such name.
NOTHING: Any = object()


class Host(Protocol):
    """What a scope needs from the importer."""

    def imported(self, statement: Import) -> object: ...

    def starred(self, module: str, name: str) -> object: ...

    def import_hook(self, name: str, *arguments: Any, **keywords: Any) -> object: ...

    def note_use(self) -> None: ...


class Scope:
    """The names in `outer_names` are not this scope's to define. They come from `outer`."""

    def __init__(
        self,
        host: Host,
        outline: Outline,
        names: dict[str, Any],
        outer: Callable[[str], object] = lambda name: NOTHING,
        outer_names: Container[str] = (),
    ) -> None:
        self.host, self.outline, self.names = host, outline, names
        self._outer, self._outer_names = outer, outer_names
        self._imported: dict[Import, object] = {}
        names["__builtins__"] = _Builtins(self)

    def run_all(self, *, strictly: bool) -> None:
        """As Python runs a module, but for its imports."""
        with loading(self.names):
            for code in self.outline.code:
                if not (code.has_run or code.asks_for_build) and self._holds(code):
                    self._run(code, self.names, strictly=strictly)

    def find(self, name: str, *, imports_only: bool = False) -> object:
        if name in self._outer_names:
            return self._outer(name)
        givers = [giver for giver in self.outline.givers.get(name, ()) if self._holds(giver)]
        if not imports_only and not (givers and isinstance(givers[-1], Import)):
            names = self._after([giver for giver in givers if isinstance(giver, Code)])
            if name in names:
                return names[name]
        # `import a.b` and `import a.c` both give `a`, and both are needed.
        values = [self._import(giver) for giver in givers if isinstance(giver, Import)]
        return values[-1] if values else NOTHING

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

    def _after(self, codes: list[Code]) -> dict[str, Any]:
        """The names, once these statements have run."""
        if any(code.asks_for_build for code in codes):
            passing = dict(self.names)
            for code in codes:
                exec(self.outline.compiled(code), self.names, passing)
            return passing
        if not all(code.has_run for code in codes):
            with loading(self.names):
                for code in codes:
                    if not code.has_run:
                        self._run(code, self.names, strictly=False)
        return self.names

    def _run(self, code: Code, names: dict[str, Any], *, strictly: bool) -> None:
        """A statement that fails leaves names that fail when they are used, and say why."""
        code.has_run = True
        try:
            exec(self.outline.compiled(code), names)
        except Exception as error:
            if not isinstance(error, UnsupportedError) and (strictly or not code.names):
                raise
            module = names["__name__"].removeprefix("simamp.paddle").lstrip(".")
            why = f"defining it failed with {type(error).__name__}: {str(error).rstrip('.')}"
            for name in code.names:
                if not any(isinstance(giver, Import) for giver in self.outline.givers[name]):
                    names[name] = absent_class(f"{module}.{name}".lstrip("."), why)
        for name in [name for name in names if name in self._outer_names]:
            del names[name]

    def _import(self, statement: Import) -> object:
        if statement not in self._imported:
            self._imported[statement] = self.host.imported(statement)
        return self._imported[statement]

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
        if (value := self._scope.find_global(name)) is NOTHING:
            raise KeyError(name)
        return value
