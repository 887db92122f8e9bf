"""Giving every rank every rank's tensor."""

from simamp.framework.collectives import Task, combined, from_all
from simamp.framework.tensor import Tensor
from simamp.ops import collectives as ops
from simamp.paddle.distributed.communication.group import Group

__all__ = ["all_gather"]


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    parts = from_all("all_gather", tensor)
    tensor_list[:] = [
        Tensor._of(combined(ops.AllGather(rank), tensor, parts), tensor._place)
        for rank in range(len(parts))
    ]
    return Task()
