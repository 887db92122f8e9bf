"""Confining the old IR's AMP to a part of a program."""

from collections.abc import Iterator
from contextlib import contextmanager

from simamp.framework.graph.builder import builder
from simamp.paddle.static.amp.fp16_lists import AutoMixedPrecisionLists as AutoMixedPrecisionLists

__all__ = ["fp16_guard"]


@contextmanager
def fp16_guard() -> Iterator[None]:
    """With `use_amp_guard` at O2, only the ops inside run in half precision."""
    current = builder()
    outer, current.guarded = current.guarded, True
    try:
        yield
    finally:
        current.guarded = outer
