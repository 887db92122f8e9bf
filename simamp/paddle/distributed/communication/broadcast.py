"""Giving every rank one rank's tensor."""

from simamp.framework.tasks import Task
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group, backend_of, blocks, position_of

__all__ = ["broadcast"]


def broadcast(
    tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True
) -> Task | None:
    if (backend := backend_of(group)) is None:
        return None
    return backend.broadcast(tensor, position_of(src, backend), blocks(backend, sync_op))
