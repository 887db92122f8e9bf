"""The group of all the ranks."""

import numpy as np

from simamp.framework.collectives import Joined
from simamp.framework.runtime import current_machine

__all__ = ["Group", "barrier", "is_initialized"]


class Group:
    """All the ranks."""

    def __init__(self) -> None:
        self.rank, self.nranks = current_machine().key.rank, current_machine().ranks
        self.ranks, self.world_size = list(range(self.nranks)), self.nranks


def is_initialized() -> bool:
    return current_machine().state(Joined).is_initialized


def barrier(group: Group | None = None) -> None:
    current_machine().exchange("barrier", np.zeros(0))
