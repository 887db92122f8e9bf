"""Groups of ranks."""

from simamp.framework.checks import expect
from simamp.framework.collectives import Ring
from simamp.framework.process_group import ProcessGroup
from simamp.framework.runtime import composition, current_machine, is_static, warn

__all__ = [
    "Group",
    "_add_new_group",
    "_get_global_group",
    "barrier",
    "destroy_process_group",
    "get_group",
    "is_initialized",
]

DEFAULT_NAME = "_default_pg"


class Group:
    """With no arguments, all the ranks."""

    def __init__(
        self,
        rank_in_group: int | None = None,
        id: int = 0,
        ranks: list[int] | None = None,
        pg: ProcessGroup | None = None,
        name: str | None = None,
    ) -> None:
        if rank_in_group is None or ranks is None:
            ring = Ring.of_all()
            rank_in_group, ranks = ring.position, list(ring.ranks)
            pg, name = ProcessGroup(ring), DEFAULT_NAME
        self.rank, self.id, self.ranks, self.name = rank_in_group, id, ranks, name
        self.nranks, self.world_size = len(ranks), len(ranks) if rank_in_group >= 0 else -1
        self.process_group = self._pg = pg

    @property
    def backend(self) -> str:
        return self.process_group.name()  # type: ignore[union-attr]

    def is_member(self) -> bool:
        return self.rank >= 0 and (self.nranks > 1 or self.process_group is not None)

    def get_group_rank(self, rank: int) -> int:
        return self.ranks.index(rank) if self.is_member() and rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        return self.ranks[rank] if self.is_member() else -1

    def __repr__(self) -> str:
        numbers = f"rank: {self.rank}, nranks: {self.nranks}, id: {self.id}"
        return f"{numbers}, ranks: {', '.join(map(str, self.ranks))}; name: {self.name}"


class Groups:
    """Those that have been made. Number 0 is there once the ranks have joined."""

    def __init__(self) -> None:
        self.by_id: dict[int, Group] = {}
        self.last_id = 9


def groups() -> dict[int, Group]:
    return current_machine().state(Groups).by_id


def _add_new_group(group: Group) -> None:
    expect(group.id not in groups(), f"There is a group {group.id} already.", RuntimeError)
    groups()[group.id] = group


def _get_global_group() -> Group:
    """A single rank never has one."""
    expect(is_initialized() or is_static(), "The global group is not initialized.", RuntimeError)
    return groups().get(0) or Group()


def get_group(id: int = 0) -> Group | None:
    if id not in groups():
        warn(f"Group {id} is not initialized.")
    return groups().get(id)


def is_initialized() -> bool:
    return 0 in groups()


def destroy_process_group(group: Group | None = None) -> None:
    id = (group or _get_global_group()).id
    if id not in groups():
        raise AssertionError(f"Destroy group with id {id} is invalid.")
    if id:
        del groups()[id]
    else:
        groups().clear()


def barrier(group: Group | None = None) -> None:
    if backend := (group or _get_global_group()).process_group:
        backend.barrier()


def backend_of(group: Group | None) -> ProcessGroup | None:
    """Nothing, with a warning, for a rank that takes no part."""
    group = group or _get_global_group()
    if not group.is_member():
        warn(f"Current global rank {current_machine().key.rank} is not in group {group.name}")
        return None
    return group.process_group or ProcessGroup(Ring(group.id, tuple(group.ranks)))


def position_of(rank: int, backend: ProcessGroup) -> int:
    ranks = backend._ring.ranks
    if rank not in ranks:
        raise ValueError(
            f"Rank {rank} is not in the group: there are only the ranks {list(ranks)}."
        )
    return ranks.index(rank)


def blocks(backend: ProcessGroup, sync_op: bool) -> bool:
    """In the first composition, these calls among all the ranks finish at once."""
    return sync_op or (composition() < 2 and backend.size() == current_machine().ranks)
