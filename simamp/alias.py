"""The import hook that makes `import paddle` mean `simamp.paddle`, only when asked to."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Alias(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        parent = sys.modules.get(fullname.rpartition(".")[0])
        if parent is not None and not parent.__name__.startswith("simamp."):
            return None  # A package that was put in place of one of ours brings its own modules.
        return ModuleSpec(fullname, self) if _is_paddle(fullname) else None

    def exec_module(self, module: ModuleType) -> None:
        # Importers read sys.modules again, so both names lead to one module object.
        name = module.__name__
        try:
            sys.modules[name] = ours = import_module(f"simamp.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"simamp.{name}":
                raise
            raise ModuleNotFoundError(f"simamp lacks the module {name}.", name=name) from None
        # Importing a submodule binds it in its package, where a function of its name may be.
        # With all of them present from the start, nothing is imported again.
        for known, loaded in list(sys.modules.items()):
            if known.startswith(f"{ours.__name__}."):
                sys.modules.setdefault(known.removeprefix("simamp."), loaded)


@contextmanager
def paddle_alias() -> Iterator[None]:
    """Real Paddle, if it has been imported, is set aside meanwhile and then put back."""
    set_aside = _unload()
    alias = _Alias()
    sys.meta_path.insert(0, alias)
    try:
        yield
    finally:
        sys.meta_path.remove(alias)
        _unload()
        sys.modules.update(set_aside)


def _unload() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_paddle(name)}


def _is_paddle(module: str) -> bool:
    return module.partition(".")[0] == "paddle"
