"""Combining tensors on one rank."""

from enum import IntEnum

from simamp.framework.collectives import Task, combined, from_all
from simamp.framework.tensor import Tensor
from simamp.ops import collectives as ops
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
    how = ReduceOp(op).name.lower()
    parts = from_all(f"reduce({how}, dst={dst})", tensor, dst)
    if Group().rank == dst:
        tensor._write(combined(ops.Reduce(how), tensor, parts))
    return Task()
