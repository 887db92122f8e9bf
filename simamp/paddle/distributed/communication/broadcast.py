"""Giving every rank one rank's tensor."""

from simamp.framework.collectives import Task, combined, from_all
from simamp.framework.tensor import Tensor
from simamp.ops import collectives as ops
from simamp.paddle.distributed.communication.group import Group

__all__ = ["broadcast"]


def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    tensor._write(
        combined(ops.Broadcast(src), tensor, from_all(f"broadcast(src={src})", tensor, src))
    )
    return Task()
