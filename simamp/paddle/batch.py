"""Batching a reader."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from simamp.framework.batching import batches

__all__ = ["batch"]

_Sample = TypeVar("_Sample")


def batch(
    reader: Callable[[], Iterable[_Sample]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[_Sample]]]:
    if batch_size <= 0:
        raise ValueError(
            f"batch_size should be a positive integer value, but got batch_size={batch_size}"
        )
    return lambda: batches(reader(), batch_size, drop_last)
