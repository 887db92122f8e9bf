"""Combining tensors on one rank."""

from enum import IntEnum

from simamp.framework.c_ops import collectives
from simamp.framework.collectives import Task, expect_group
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group

__all__ = ["ReduceOp", "reduce"]


class ReduceOp(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2
    PROD = 3
    AVG = 4


def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    expect_group(group)
    collectives.reduce_(tensor, root_id=dst, reduce_type=ReduceOp(op))
    return Task()
