"""Combining tensors on one rank."""

from enum import IntEnum

from simamp.framework.tasks import Task
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group, backend_of, blocks, position_of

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
) -> Task | None:
    if (backend := backend_of(group)) is None:
        return None
    return backend.reduce(tensor, position_of(dst, backend), ReduceOp(op), blocks(backend, sync_op))
