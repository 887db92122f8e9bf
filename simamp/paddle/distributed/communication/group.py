"""The group of all the ranks."""

import numpy as np

from simamp.framework.collectives import Joined, expect_group
from simamp.framework.runtime import current_machine

__all__ = ["Group", "_get_global_group", "barrier", "is_initialized"]


class Group:
    """All the ranks."""

    id, name = 0, "_default_pg"

    def __init__(self) -> None:
        self.rank, self.nranks = current_machine().key.rank, current_machine().ranks
        self.ranks, self.world_size = list(range(self.nranks)), self.nranks

    def is_member(self) -> bool:
        return True

    def get_group_rank(self, rank: int) -> int:
        return rank if rank in self.ranks else -1


def _get_global_group() -> Group:
    return Group()


def is_initialized() -> bool:
    return current_machine().state(Joined).is_initialized


def barrier(group: Group | None = None) -> None:
    expect_group(group)
    current_machine().exchange("barrier", np.zeros(0))
