"""Running programs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from simamp.arithmetic.formats import Array
from simamp.framework.graph.builder import builder
from simamp.framework.graph.program import Program
from simamp.framework.graph.replay import Run, Scope
from simamp.framework.lacking import refuse
from simamp.framework.places import Place, device_at
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor

__all__ = ["Executor", "global_scope", "scope_guard"]


class _Scopes:
    def __init__(self) -> None:
        self.current = Scope()


def global_scope() -> Scope:
    return current_machine().state(_Scopes).current


@contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    scopes = current_machine().state(_Scopes)
    outer, scopes.current = scopes.current, scope
    try:
        yield
    finally:
        scopes.current = outer


class Executor:
    def __init__(self, place: Place | str | None = None) -> None:
        self.place, self._device = place, device_at(place)

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, object] | None = None,
        fetch_list: Tensor | str | Sequence[Tensor | str] | None = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Array] | list[Tensor]:
        refuse("static.Executor.run", use_prune=use_prune)
        run = Run(program or builder().main, scope or global_scope(), self._device)
        run.feed(feed or {})
        wanted = [fetch_list] if isinstance(fetch_list, Tensor | str) else fetch_list or []
        fetched = run.fetch(wanted)
        return [x.numpy() for x in fetched] if return_numpy else fetched

    def close(self) -> None:
        """Nothing is held between runs."""
