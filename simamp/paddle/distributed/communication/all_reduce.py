"""Combining tensors on every rank."""

from simamp.framework.c_ops import collectives
from simamp.framework.collectives import Task, expect_group
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.communication.reduce import ReduceOp

__all__ = ["all_reduce"]


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    expect_group(group)
    collectives.all_reduce_(tensor, reduce_type=ReduceOp(op))
    return Task()
