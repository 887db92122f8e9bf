"""Combining tensors on every rank."""

from simamp.framework.collectives import Task, combined, from_all
from simamp.framework.tensor import Tensor
from simamp.ops import collectives as ops
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.communication.reduce import ReduceOp

__all__ = ["all_reduce"]


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    how = ReduceOp(op).name.lower()
    tensor._write(combined(ops.AllReduce(how), tensor, from_all(f"all_reduce({how})", tensor)))
    return Task()
