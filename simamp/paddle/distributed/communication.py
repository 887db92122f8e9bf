"""Collective calls among all the ranks. Each has finished when it returns."""

from datetime import timedelta
from enum import IntEnum
from typing import Any

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.engine.execute import execute
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine, is_static
from simamp.framework.tensor import Op, Tensor
from simamp.ops import collectives as ops


class ReduceOp(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2
    PROD = 3
    AVG = 4


class Group:
    """All the ranks."""

    def __init__(self) -> None:
        self.rank, self.nranks = get_rank(), get_world_size()
        self.ranks, self.world_size = list(range(self.nranks)), self.nranks


class Task:
    def wait(self) -> None:
        """The call has already finished."""


def get_rank(group: Group | None = None) -> int:
    return current_machine().key.rank


def get_world_size(group: Group | None = None) -> int:
    return current_machine().ranks


def new_group(
    ranks: list[int] | None = None,
    backend: str | None = None,
    timeout: timedelta = timedelta(minutes=30),
    nccl_comm_init_option: int = 0,
    nccl_config: Any = None,
) -> Group:
    if ranks is not None and sorted(ranks) != Group().ranks:
        lacks("groups of only some of the ranks")
    return Group()


def _from_all(call: str, tensor: Tensor, *peers: int) -> list[Array]:
    if is_static():
        lacks("collective calls in static programs")
    if not all(0 <= peer < get_world_size() for peer in peers):
        raise ValueError(f"{call}: there are only {get_world_size()} ranks.")
    array = tensor._array
    return current_machine().exchange(f"{call} of {array.dtype}{list(array.shape)}", array)


def _combined(op: Op, tensor: Tensor, parts: list[Array]) -> Array:
    (result,) = execute(current_machine(), tensor._place, op, tuple(parts))
    assert result is not None
    return result


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    how = ReduceOp(op).name.lower()
    tensor._write(_combined(ops.AllReduce(how), tensor, _from_all(f"all_reduce({how})", tensor)))
    return Task()


def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    how = ReduceOp(op).name.lower()
    parts = _from_all(f"reduce({how}, dst={dst})", tensor, dst)
    if get_rank() == dst:
        tensor._write(_combined(ops.Reduce(how), tensor, parts))
    return Task()


def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    tensor._write(
        _combined(ops.Broadcast(src), tensor, _from_all(f"broadcast(src={src})", tensor, src))
    )
    return Task()


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    parts = _from_all("all_gather", tensor)
    tensor_list[:] = [
        Tensor._of(_combined(ops.AllGather(rank), tensor, parts), tensor._place)
        for rank in range(len(parts))
    ]
    return Task()


def barrier(group: Group | None = None) -> None:
    current_machine().exchange("barrier", np.zeros(0))
