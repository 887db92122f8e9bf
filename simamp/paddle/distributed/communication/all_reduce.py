"""Combining tensors on every rank."""

from simamp.framework.tasks import Task
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group, backend_of, blocks
from simamp.paddle.distributed.communication.reduce import ReduceOp

__all__ = ["all_reduce"]


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    if (backend := backend_of(group)) is None:
        return None
    return backend.all_reduce(tensor, ReduceOp(op), blocks(backend, sync_op))
