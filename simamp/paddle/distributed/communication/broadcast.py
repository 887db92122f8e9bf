"""Giving every rank one rank's tensor."""

from simamp.framework.c_ops import collectives
from simamp.framework.collectives import Task, expect_group
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group

__all__ = ["broadcast"]


def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    expect_group(group)
    collectives.broadcast_(tensor, root=src)
    return Task()
