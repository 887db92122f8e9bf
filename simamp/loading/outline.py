"""A body of Paddle's source as separate statements, with the names that each one gives."""

import __future__

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType

from simamp.errors import InputError

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False, kw_only=True)
class Statement:
    #: The tests of the `if`s around it. It counts only if they all hold.
    conditions: tuple[CodeType, ...]


@dataclass(eq=False)
class Import(Statement):
    """One name of an import statement."""

    module: str
    #: None for `import module`.
    name: str | None
    #: What `import a.b` gives is `a`.
    gives_root: bool = False


@dataclass(eq=False)
class Code(Statement):
    #: The tree is dropped once it is compiled, or the garbage collector would keep walking it.
    text: ast.stmt | CodeType
    line: int
    #: The names that it binds, or whose values it changes.
    names: frozenset[str]
    #: What it gives depends on the device, and so is never kept.
    asks_for_build: bool
    #: It may bind names that do not show in its text.
    writes_globals: bool
    has_run: bool = field(default=False, init=False)


class Outline:
    def __init__(self, body: Iterable[ast.stmt], file: Path, package: str, flags: int = 0) -> None:
        self.file, self._package, self._flags = file, package, flags
        self.code: list[Code] = []
        self.stars: list[Import] = []
        #: For each name, the statements that give it, in order.
        self.givers: dict[str, list[Import | Code]] = {}
        self._add(body, ())

    @classmethod
    def of_file(cls, file: Path, package: str) -> "Outline":
        return cls(_parse(file), file, package)

    @cached_property
    def imported(self) -> frozenset[str]:
        """The names that imports give."""
        kinds = {name: map(type, givers) for name, givers in self.givers.items()}
        return frozenset(name for name in kinds if Import in kinds[name])

    @cached_property
    def _definitions(self) -> dict[str, _Definition]:
        return {node.name: node for node in _parse(self.file) if isinstance(node, _Definition)}

    def is_class(self, name: str) -> bool:
        return isinstance(self._definitions.get(name), ast.ClassDef)

    def inside(self, name: str) -> "Outline":
        """The body of one of the file's classes or functions. Empty if there is no such one."""
        body = self._definitions[name].body if name in self._definitions else []
        return Outline(body, self.file, self._package, self._flags)

    def compiled(self, code: Code) -> CodeType:
        if not isinstance(code.text, CodeType):
            module = ast.Module([code.text], [])
            code.text = compile(module, self.file, "exec", self._flags, dont_inherit=True)
        return code.text

    def _add(self, body: Iterable[ast.stmt], tests: tuple[ast.expr, ...]) -> None:
        conditions = tuple(compile(ast.Expression(test), self.file, "eval") for test in tests)
        for node in body:
            match node:
                case ast.ImportFrom(module="__future__"):
                    for alias in node.names:
                        self._flags |= getattr(__future__, alias.name).compiler_flag
                case ast.Import() | ast.ImportFrom():
                    for name, found in self._imports(node, conditions):
                        givers = self.stars if name == "*" else self.givers.setdefault(name, [])
                        givers.append(found)
                case ast.If(test=ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                    self._add(node.orelse, tests)
                case ast.If(test=test):
                    self._add(node.body, (*tests, test))
                    opposite = ast.copy_location(ast.UnaryOp(ast.Not(), test), test)
                    self._add(node.orelse, (*tests, opposite))
                case ast.Try() if any(map(_is_relative_import, node.body)):
                    # It guards against a compiled library that will not load.
                    self._add([*node.body, *node.orelse], tests)
                case ast.Expr(value=ast.Constant()):
                    pass
                case _:
                    read = [name for part in (node, *tests) for name in _names_read(part)]
                    asks = any(name.startswith("is_compiled_with") for name in read)
                    names = frozenset([*_given(node), *filter(self._defines, _changed(node))])
                    writes = "globals" in read
                    code = Code(node, node.lineno, names, asks, writes, conditions=conditions)
                    self.code.append(code)
                    for name in code.names:
                        self.givers.setdefault(name, []).append(code)

    def _defines(self, name: str) -> bool:
        return any(isinstance(giver, Code) for giver in self.givers.get(name, ()))

    def _imports(
        self, node: ast.Import | ast.ImportFrom, conditions: tuple[CodeType, ...]
    ) -> Iterator[tuple[str, Import]]:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.asname or alias.name.partition(".")[0]
                yield name, Import(alias.name, None, not alias.asname, conditions=conditions)
            else:
                module = resolve_name("." * node.level + (node.module or ""), self._package)
                yield alias.asname or alias.name, Import(module, alias.name, conditions=conditions)


def _parse(file: Path) -> list[ast.stmt]:
    try:
        return ast.parse(file.read_bytes(), file).body if file.exists() else []
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{file}: loading it failed with {type(error).__name__}: {error}"
        ) from None


def _is_relative_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.level > 0


def _given(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.Name(ctx=ast.Store() | ast.Del()):
            yield node.id
        case _ if not isinstance(node, _SCOPES):
            for child in ast.iter_child_nodes(node):
                yield from _given(child)


def _changed(node: ast.stmt) -> Iterator[str]:
    """The names whose values a statement changes in place, as `table[key] = value` does."""
    match node:
        case ast.Assign([ast.Attribute(ast.Name(name)) | ast.Subscript(ast.Name(name))]) | ast.Expr(
            ast.Call(ast.Attribute(ast.Name(name)))
        ):
            yield name


def _names_read(node: ast.AST) -> Iterator[str]:
    """Names and attributes that running the node reads, apart from those inside definitions."""
    if isinstance(node, ast.Name | ast.Attribute):
        yield node.id if isinstance(node, ast.Name) else node.attr
    if not isinstance(node, _Definition):
        for child in ast.iter_child_nodes(node):
            yield from _names_read(child)
