"""Making groups."""

from datetime import timedelta

from simamp.framework.collectives import Ring
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.process_group import ProcessGroup
from simamp.framework.runtime import composition, current_machine
from simamp.paddle.distributed.communication.group import (
    DEFAULT_NAME,
    Group,
    Groups,
    _add_new_group,
    groups,
)

__all__ = ["_get_global_group", "_get_group_map", "_get_group_map_by_name", "new_group"]

_BACKENDS = ("nccl", "gloo", "xccl", "bkcl", "flagcx")


def new_group(
    ranks: list[int] | None = None,
    backend: str | None = None,
    timeout: timedelta = timedelta(minutes=30),
    nccl_comm_init_option: int = 0,
    nccl_config: object = None,
) -> Group:
    """Every rank must make every group, since the count gives its id. One rank alone is in none."""
    machine, everyone = current_machine(), Group()
    members = everyone.ranks if ranks is None else sorted(map(int, ranks))
    if len(set(members).intersection(everyone.ranks)) < len(members):
        raise AssertionError(f"A group needs distinct ranks below {machine.ranks}, not {members}.")
    if members == [0] == everyone.ranks and (ranks is None or composition() < 2):
        return everyone
    if backend not in (None, *_BACKENDS) and len(members) > 1:
        paddle_rejects(AssertionError(f"Unsupported backend: {backend}."))
    made = machine.state(Groups)
    made.last_id += 1
    ring, name = Ring(made.last_id, tuple(members)), f"{DEFAULT_NAME}{made.last_id}"
    if len(members) > 1 and everyone.rank in members:
        group = Group(ring.position, ring.id, members, ProcessGroup(ring, backend), name)
    else:
        group = Group(-1, ring.id, members, None, name)
    _add_new_group(group)
    return group


def _get_group_map() -> dict[int, Group]:
    return {0: _get_global_group()} | groups()


def _get_group_map_by_name() -> dict[str | None, Group]:
    return {group.name: group for group in groups().values()}


def _get_global_group() -> Group:
    """Unlike its namesake, this has an answer before the ranks have joined."""
    rank, ring = current_machine().key.rank, Ring.of_all()
    return groups().get(0) or Group(rank, 0, list(ring.ranks))
