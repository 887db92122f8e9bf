"""The counters behind names such as `linear_0.w_0`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from simamp.framework.runtime import runtime, unique_name

__all__ = ["generate", "guard"]


def generate(key: str) -> str:
    return unique_name(key)


@contextmanager
def guard(new_generator: str | None = None) -> Iterator[None]:
    """Count afresh inside the block. A string becomes the prefix of each name."""
    state = runtime()
    before = state.names, state.name_prefix
    state.names, state.name_prefix = Counter(), new_generator or ""
    try:
        yield
    finally:
        state.names, state.name_prefix = before
