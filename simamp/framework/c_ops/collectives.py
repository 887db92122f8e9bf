"""What ranks compute together. A ring's id is its group's, and every rank is on ring 0."""

from collections.abc import Sequence

import numpy as np

from simamp.framework.c_ops.layout import concat
from simamp.framework.collectives import REDUCTIONS, Ring
from simamp.framework.process_group import ProcessGroup, ring_with
from simamp.framework.tasks import finish_tasks
from simamp.framework.tensor import Tensor

__all__ = [
    "all_gather",
    "all_reduce",
    "all_reduce_",
    "all_to_all",
    "barrier",
    "broadcast",
    "broadcast_",
    "partial_allgather",
    "partial_allgather_",
    "reduce",
    "reduce_",
    "reduce_scatter",
    "sync_calc_stream",
    "sync_calc_stream_",
    "sync_comm_stream",
]


def all_reduce(x: Tensor, ring_id: int = 0, reduce_type: int = 0) -> Tensor:
    return all_reduce_(_copy(x), ring_id, reduce_type)


def all_reduce_(x: Tensor, ring_id: int = 0, reduce_type: int = 0) -> Tensor:
    ring_with(ring_id).all_reduce(x, REDUCTIONS[reduce_type]).wait()
    return x


def reduce(x: Tensor, ring_id: int = 0, root_id: int = 0, reduce_type: int = 0) -> Tensor:
    return reduce_(_copy(x), ring_id, root_id, reduce_type)


def reduce_(x: Tensor, ring_id: int = 0, root_id: int = 0, reduce_type: int = 0) -> Tensor:
    ring_with(ring_id).reduce(x, root_id, REDUCTIONS[reduce_type]).wait()
    return x


def broadcast(x: Tensor, ring_id: int = 0, root: int = 0) -> Tensor:
    return broadcast_(_copy(x), ring_id, root)


def broadcast_(x: Tensor, ring_id: int = 0, root: int = 0) -> Tensor:
    ring_with(ring_id).broadcast(x, root).wait()
    return x


def all_gather(x: Tensor, ring_id: int, nranks: int) -> Tensor:
    parts = [_copy(x) for _ in range(nranks)]
    _ring_of(nranks, ring_id).all_gather(parts, x).wait()
    return concat(parts)


def partial_allgather(x: Tensor, nranks: int, rank: int, ring_id: int = 0) -> Tensor:
    return partial_allgather_(_copy(x), nranks, rank, ring_id)


def partial_allgather_(x: Tensor, nranks: int, rank: int, ring_id: int = 0) -> Tensor:
    ProcessGroup(_ring_of(nranks, ring_id)).all_gather_partial(x, x, nranks, rank)
    return x


def reduce_scatter(x: Tensor, ring_id: int = 0, nranks: int = 1) -> Tensor:
    ring = _ring_of(nranks, ring_id)
    out = Tensor._of(np.zeros_like(x._array[: len(x) // nranks]), x._place)
    ring.reduce_scatter(out, [x], "sum").wait()
    return out


def all_to_all(x: Tensor, ring_id: int = 0) -> Tensor:
    ProcessGroup(ring_with(ring_id)).all_to_all(out := _copy(x), x, sync_op=True)
    return out


def barrier(x: Tensor, ring_id: int = 0) -> Tensor:
    ring_with(ring_id).barrier().wait()
    return x


def sync_calc_stream(x: Tensor) -> Tensor:
    finish_tasks(writing_to=x)
    return x


def sync_comm_stream(x: Sequence[Tensor], ring_id: int = 0) -> list[Tensor]:
    finish_tasks(group=ring_id)
    return list(x)


sync_calc_stream_ = sync_calc_stream


def _copy(x: Tensor) -> Tensor:
    return Tensor._of(x._array, x._place)


def _ring_of(nranks: int, ring_id: int) -> Ring:
    ring = ring_with(ring_id)
    problem = f"(InvalidArgument) Ring {ring_id} has {len(ring.ranks)} ranks, not {nranks}."
    if nranks != len(ring.ranks):
        raise ValueError(problem)
    return ring
