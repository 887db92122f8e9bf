"""Giving every rank every rank's tensor."""

from simamp.framework.c_ops import collectives
from simamp.framework.collectives import Task, expect_group
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group

__all__ = ["all_gather"]


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Fills the tensors in the list, or the list itself if it has no tensor for each rank."""
    expect_group(group)
    parts = collectives.gathered(tensor)
    if len(tensor_list) == len(parts) and all(_can_hold(x, tensor) for x in tensor_list):
        for target, part in zip(tensor_list, parts, strict=True):
            target._write(part._array)
    else:
        tensor_list[:] = parts
    return Task()


def _can_hold(target: object, part: Tensor) -> bool:
    return isinstance(target, Tensor) and (target.shape, target.dtype) == (part.shape, part.dtype)
