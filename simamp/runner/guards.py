"""Compiling a user's code so that a statement that fails can be skipped."""

import ast
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

#: The built-in name under which guarded code finds its `KeepGoing`.
KEEPER = "__keep_going__"


class _Guard(ast.NodeTransformer):
    """Wraps each statement in a `try`, whose handler gives what it binds a stand-in."""

    def __init__(self) -> None:
        self._is_tried = False

    def visit(self, node: ast.AST) -> ast.AST:
        outer = self._is_tried
        self._is_tried |= isinstance(node, ast.Try) and bool(node.handlers)
        self.generic_visit(node)
        self._is_tried = outer
        if not isinstance(node, ast.stmt) or _must_stay(node):
            return node
        names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
        read = [name.id for name in names if isinstance(name.ctx, ast.Load)]
        stand_in = f"{KEEPER}.stand_in_among({read})"
        lines = ["try: pass", "except Exception:", f" if not {KEEPER}.skips({outer}): raise"]
        lines += [f" {target} = {stand_in}" for target in _bound_by(node)]
        lines += [f" return {stand_in}"] if isinstance(node, ast.Return) and node.value else []
        guard = ast.parse("\n".join(lines)).body[0]
        assert isinstance(guard, ast.Try)
        for part in ast.walk(guard):
            ast.copy_location(part, node)
        guard.body = [node]
        return guard


def _must_stay(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.ImportFrom(module="__future__"):
            return True
    return isinstance(node, ast.Raise | ast.Try | ast.Global | ast.Nonlocal)


def _bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Assign(targets=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
            for part in parts:
                yield from _bound_by(part)
        case ast.AnnAssign(target=target) | ast.Starred(value=target):
            yield from _bound_by(target)
        case ast.Name() | ast.Attribute(value=ast.Name()):
            yield ast.unparse(node)
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            yield from (n.asname or n.name for n in names if n.asname or n.name.isidentifier())
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
            yield name


def guarded(path: str) -> CodeType:
    source = Path(path).read_bytes()
    tree = _Guard().visit(ast.parse(source, path))
    assert isinstance(tree, ast.Module)
    try:
        return compile(tree, path, "exec", dont_inherit=True)
    except SyntaxError:  # With the guards, it nests deeper than Python allows.
        return compile(source, path, "exec", dont_inherit=True)


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Never cached, so that no other run can meet it."""
        return guarded(self.path)


class GuardingFinder(MetaPathFinder):
    """Guards the modules that mention Paddle, other than simamp's."""

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path, target)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        file = spec.loader.path
        if fullname.partition(".")[0] != "simamp" and b"paddle" in Path(file).read_bytes():
            spec.loader = _Loader(fullname, file)
        return spec
