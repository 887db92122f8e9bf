"""The import hook that makes `import paddle` mean `simamp.paddle`, only when asked to."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from simamp.loading.finder import FINDER, borrowing, unload
from simamp.loading.source import Choice, is_within


class _Alias(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not is_within(fullname, "paddle") or find_spec(f"simamp.{fullname}") is None:
            return None
        return ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        # Importers read sys.modules again, so both names lead to one module object.
        name = module.__name__
        try:
            sys.modules[name] = ours = import_module(f"simamp.{name}")
        except ModuleNotFoundError as error:
            if error.name == f"simamp.{name}":
                error.name = name
            raise
        # Importing a submodule binds it in its package, where a function of its name may be.
        # With all of them present from the start, nothing is imported again.
        prefix = f"{ours.__name__}."
        for known in list(sys.modules) if hasattr(ours, "__path__") else ():
            if known.startswith(prefix):
                sys.modules.setdefault(known.removeprefix("simamp."), sys.modules[known])


@contextmanager
def paddle_alias(source: Choice | None = None) -> Iterator[None]:
    """Real Paddle, if it has been imported, is set aside meanwhile and then put back.

    With another `source` than the current one, `simamp.paddle` is imported anew inside.
    """
    set_aside = unload("paddle")
    alias = _Alias()
    sys.meta_path.insert(0, alias)
    try:
        with borrowing(source or FINDER.borrower.source.choice):
            yield
    finally:
        sys.meta_path.remove(alias)
        unload("paddle")
        sys.modules.update(set_aside)
