"""Batching a reader."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from simamp.framework.batching import batches

__all__ = ["batch"]


def batch(
    reader: Callable[[], Iterable[Any]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[Any]]]:
    if batch_size <= 0:
        raise ValueError(
            f"batch_size should be a positive integer value, but got batch_size={batch_size}"
        )
    return lambda: batches(reader(), batch_size, drop_last)
