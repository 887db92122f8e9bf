"""Making groups."""

from datetime import timedelta

from simamp.framework.lacking import lacks
from simamp.paddle.distributed.communication.group import Group

__all__ = ["new_group"]


def new_group(
    ranks: list[int] | None = None,
    backend: str | None = None,
    timeout: timedelta = timedelta(minutes=30),
    nccl_comm_init_option: int = 0,
    nccl_config: object = None,
) -> Group:
    if ranks is not None and sorted(ranks) != Group().ranks:
        lacks("groups of only some of the ranks")
    return Group()
