"""Giving every rank every rank's tensor."""

from simamp.framework.c_ops import collectives
from simamp.framework.collectives import Task
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group

__all__ = ["all_gather"]


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    tensor_list[:] = collectives.gathered(tensor)
    return Task()
