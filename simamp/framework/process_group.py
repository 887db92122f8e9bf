"""`core.ProcessGroup`: the many spellings under which Paddle's Python makes a ring's calls."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partialmethod
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from simamp.framework.collectives import REDUCTIONS, Ring
from simamp.framework.runtime import current_machine
from simamp.framework.tasks import Task, close_batch, open_batch
from simamp.framework.tensor import Tensor

#: A tensor for each rank, or one that holds them all.
Parts = Tensor | Sequence[Tensor]
_BACKENDS = {"gpu": "NCCL", "xpu": "BKCL", "cpu": "GLOO"}


class ReduceOp(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2
    PRODUCT = 3
    AVG = 4


class Rings:
    """The rings that this rank is on, by id."""

    def __init__(self) -> None:
        self.by_id: dict[int, Ring] = {}


def ring_with(id: int) -> Ring:
    ring = current_machine().state(Rings).by_id.get(id) if id else Ring.of_all()
    if ring is None:
        raise ValueError(f"(InvalidArgument) This rank is in no group with the ring id {id}.")
    return ring


def _on_calc_stream(call: Callable[..., Task]) -> Any:
    """Whatever follows on that stream sees the result, so the call blocks."""
    return partialmethod(call, sync_op=True)


class ProcessGroup:
    """Roots and peers are numbered within the group."""

    def __init__(self, ring: Ring, backend: str | None = None) -> None:
        self._ring, self._backend = ring, backend
        current_machine().state(Rings).by_id[ring.id] = ring

    def rank(self) -> int:
        return self._ring.position

    def size(self) -> int:
        return len(self._ring.ranks)

    def name(self) -> str:
        default = _BACKENDS.get(current_machine().device.paddle.place.type, "XCCL")
        return (self._backend or default).upper()

    def all_reduce(self, tensor: Tensor, op: int = ReduceOp.SUM, sync_op: bool = False) -> Task:
        return self._ring.all_reduce(tensor, REDUCTIONS[op]).blocking(sync_op)

    def reduce(
        self, tensor: Tensor, dst: int, op: int = ReduceOp.SUM, sync_op: bool = False
    ) -> Task:
        return self._ring.reduce(tensor, dst, REDUCTIONS[op]).blocking(sync_op)

    def broadcast(self, tensor: Tensor, src: int, sync_op: bool = False) -> Task:
        return self._ring.broadcast(tensor, src).blocking(sync_op)

    def all_gather(self, out: Parts, tensor: Tensor, sync_op: bool | None = None) -> Task:
        """Given just two tensors, it is the older call, which takes its input first."""
        if isinstance(out, Tensor) and sync_op is None:
            out, tensor = tensor, out
        return self.all_gather_into_tensor(out, tensor, bool(sync_op))

    def all_gather_into_tensor(self, out: Parts, tensor: Tensor, sync_op: bool = False) -> Task:
        return self._ring.all_gather(_listed(out), tensor).blocking(sync_op)

    def all_gather_partial(self, out: Tensor, tensor: Tensor, num: int, id: int) -> Task:
        part = tensor._array.reshape(-1)[_part(tensor, num, id)]
        return self.all_gather_into_tensor(out, Tensor._of(part, tensor._place), sync_op=True)

    def gather(
        self, tensor: Tensor, out: Parts, dst: int, sync_op: bool, use_calc_stream: bool = False
    ) -> Task:
        return self._ring.gather(_listed(out), tensor, dst).blocking(sync_op)

    def scatter(self, out: Tensor, parts: Parts, src: int, sync_op: bool | None = None) -> Task:
        """Given two tensors and no `sync_op`, it is the older call, which takes its input first."""
        if isinstance(parts, Tensor) and sync_op is None:
            out, parts = parts, out
        return self._ring.scatter(out, _listed(parts), src).blocking(bool(sync_op))

    def reduce_scatter(
        self, out: Tensor, parts: Parts, op: int = ReduceOp.SUM, sync_op: bool = False
    ) -> Task:
        return self._ring.reduce_scatter(out, _listed(parts), REDUCTIONS[op]).blocking(sync_op)

    def all_to_all(self, out: Parts, parts: Parts, sync_op: bool = False) -> Task:
        if isinstance(out, Tensor) and isinstance(parts, Tensor):
            return self.all_to_all_single(out, parts, [], [], sync_op)
        arrays, sizes = [x._array for x in parts], [x.size for x in out]
        return self._ring.all_to_all(_listed(out), arrays, sizes).blocking(sync_op)

    def all_to_all_single(
        self,
        out: Tensor,
        tensor: Tensor,
        out_sizes: Sequence[int],
        in_sizes: Sequence[int],
        sync_op: bool = False,
    ) -> Task:
        """The sizes count rows. With none, every rank has as many."""
        ends = list(accumulate(self._elements(tensor, in_sizes)))
        parts = np.split(tensor._array.reshape(-1), ends[:-1])
        return self._ring.all_to_all([out], parts, self._elements(out, out_sizes)).blocking(sync_op)

    def alltoall(self, tensor: Tensor, out: Tensor) -> Task:
        return self.all_to_all(out, tensor)

    def alltoall_single(
        self, tensor: Tensor, out: Tensor, in_sizes: Sequence[int], out_sizes: Sequence[int]
    ) -> Task:
        return self.all_to_all_single(out, tensor, out_sizes, in_sizes)

    def send(self, tensor: Tensor, dst: int, sync_op: bool = False) -> Task:
        return self._ring.send(tensor, dst).blocking(sync_op)

    def recv(self, tensor: Tensor, src: int, sync_op: bool = False) -> Task:
        return self._ring.recv(tensor, src).blocking(sync_op)

    def send_partial(
        self, tensor: Tensor, dst: int, num: int, id: int, sync_op: bool = True
    ) -> Task:
        return self._ring.send(tensor, dst, _part(tensor, num, id)).blocking(sync_op)

    def recv_partial(
        self, tensor: Tensor, src: int, num: int, id: int, sync_op: bool = True
    ) -> Task:
        return self._ring.recv(tensor, src, _part(tensor, num, id)).blocking(sync_op)

    def barrier(self, device_id: int = -1) -> Task:
        return self._ring.barrier().blocking(True)

    allreduce = all_reduce
    all_to_all_tensor = all_to_all
    reduce_scatter_tensor = reduce_scatter
    scatter_tensor = scatter

    all_gather_on_calc_stream = all_gather_into_tensor_on_calc_stream = _on_calc_stream(all_gather)
    all_gather_partial_on_calc_stream = all_gather_partial
    all_reduce_on_calc_stream = _on_calc_stream(all_reduce)
    all_to_all_on_calc_stream = all_to_all_tensor_on_calc_stream = _on_calc_stream(all_to_all)
    all_to_all_single_on_calc_stream = _on_calc_stream(all_to_all_single)
    broadcast_on_calc_stream = _on_calc_stream(broadcast)
    recv_on_calc_stream = _on_calc_stream(recv)
    recv_partial_on_calc_stream = recv_partial
    reduce_on_calc_stream = _on_calc_stream(reduce)
    reduce_scatter_on_calc_stream = _on_calc_stream(reduce_scatter)
    reduce_scatter_tensor_on_calc_stream = reduce_scatter_on_calc_stream
    scatter_on_calc_stream = scatter_tensor_on_calc_stream = _on_calc_stream(scatter)
    send_on_calc_stream = _on_calc_stream(send)
    send_partial_on_calc_stream = send_partial

    def _start_coalescing(self) -> None:
        open_batch()

    def _end_coalescing(self, tasks: Sequence[Task] | None = None) -> None:
        close_batch()

    def _manage_connections(self, *settings: object) -> None:
        """The hub needs none to be made or dropped."""

    eager_connect = eager_connect_ring_exchange = shutdown = restart = _manage_connections

    def _elements(self, tensor: Tensor, rows: Sequence[int]) -> list[int]:
        """How many belong to each rank."""
        length, *others = tensor.shape or [1]
        rows = list(rows) or [length // self.size()] * self.size()
        if len(rows) != self.size() or sum(rows) != length or min(rows) < 0:
            raise ValueError(
                f"(InvalidArgument) all_to_all cannot split {length} rows as {rows} among "
                f"{self.size()} ranks."
            )
        return [count * prod(others) for count in rows]


def _listed(parts: Parts) -> list[Tensor]:
    return [parts] if isinstance(parts, Tensor) else list(parts)


def _part(tensor: Tensor, count: int, index: int) -> slice:
    size = tensor.size // count
    return slice(size * index, size * (index + 1))
