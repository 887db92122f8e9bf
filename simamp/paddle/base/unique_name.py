"""The counters behind names such as `linear_0.w_0`."""

from collections.abc import Iterator
from contextlib import contextmanager

from simamp.framework.runtime import UniqueNameGenerator, runtime, unique_name

__all__ = [
    "UniqueNameGenerator", "generate", "generate_with_ignorable_key", "generator", "guard",
    "switch",
]  # fmt: skip


def generate(key: str) -> str:
    return unique_name(key)


generate_with_ignorable_key = generate


class _Current:
    """Stands for whichever generator the Machine is using."""

    def __call__(self, key: str) -> str:
        return unique_name(key)

    def __getattr__(self, name: str) -> object:
        return getattr(runtime().names, name)


generator = _Current()


def switch(
    new_generator: UniqueNameGenerator | None = None, new_para_name_checker: object = None
) -> tuple[UniqueNameGenerator, None]:
    """Gives the old generator. It also holds the names that parameters have taken."""
    state = runtime()
    old, state.names = state.names, new_generator or UniqueNameGenerator()
    return old, None


@contextmanager
def guard(new_generator: UniqueNameGenerator | str | bytes | None = None) -> Iterator[None]:
    """Count afresh inside the block. A string becomes the prefix of each name."""
    chosen = new_generator.decode() if isinstance(new_generator, bytes) else new_generator
    outer = switch(UniqueNameGenerator(chosen) if isinstance(chosen, str) else chosen)
    try:
        yield
    finally:
        switch(*outer)
