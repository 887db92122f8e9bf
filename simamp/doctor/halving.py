"""Finding a few things, among many, that are together enough."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

T = TypeVar("T")


def fewest(candidates: Sequence[T], is_enough: Callable[[tuple[T, ...]], bool]) -> tuple[T, ...]:
    """Some that `is_enough` accepted, and of which none can be spared. Empty if all are too few.

    The likeliest come first. The last of the shortest run of them that is enough must be needed,
    and halving finds that run. So one among n takes 2 + log2(n) trials at most.
    """
    is_enough = cache(is_enough)
    needed: tuple[T, ...] = ()
    rest = tuple(candidates)

    def suffices(count: int) -> bool:
        return is_enough((*needed, *rest[:count]))

    while rest:
        count = 1 if suffices(1) else bisect_left(range(len(rest) + 1), True, lo=2, key=suffices)
        if count > len(rest):
            break
        needed, rest = (*needed, rest[count - 1]), rest[: count - 1]
        if is_enough(needed):
            return needed
    return ()
