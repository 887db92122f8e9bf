"""Giving every rank every rank's tensor."""

from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import current_machine
from simamp.framework.tasks import Task
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed.communication.group import Group, backend_of, blocks

__all__ = ["all_gather"]


def all_gather(
    tensor_list: Tensor | list[Tensor],
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task | None:
    """Fills the tensors in the list, or the list itself if it has no tensor for each rank."""
    if group is not None and not group.is_member():
        error = RuntimeError("Every rank that calls all_gather should be the member of this group.")
        if current_machine().ranks > 1:
            raise error
        paddle_rejects(error)
        group = Group()
    backend = backend_of(group)
    assert backend is not None
    if not isinstance(tensor_list, Tensor) and not (
        len(tensor_list) == backend.size() and all(_can_hold(x, tensor) for x in tensor_list)
    ):
        tensor_list[:] = [Tensor._of(tensor._array, tensor._place) for _ in range(backend.size())]
    return backend.all_gather(tensor_list, tensor, blocks(backend, sync_op))


def _can_hold(target: object, part: Tensor) -> bool:
    return isinstance(target, Tensor) and (target.shape, target.dtype) == (part.shape, part.dtype)
