"""What ranks compute together. There is one ring, number 0, and every rank is on it."""

from simamp.arithmetic.formats import Array
from simamp.engine.execute import execute
from simamp.framework.c_ops.layout import concat
from simamp.framework.c_ops.signatures import overwritten
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine, is_static
from simamp.framework.tensor import Op, Tensor
from simamp.ops import collectives as ops

__all__ = [
    "all_gather", "all_reduce", "all_reduce_", "broadcast", "broadcast_", "reduce", "reduce_",
]  # fmt: skip

#: In the order of their numbers.
_REDUCTIONS = ("sum", "max", "min", "prod", "avg")


def _from_all(call: str, x: Tensor, ring_id: int, *peers: int) -> list[Array]:
    machine, array = current_machine(), x._array
    if is_static():
        lacks("collective calls in static programs")
    if ring_id:
        lacks("groups of only some of the ranks")
    if not all(0 <= peer < machine.ranks for peer in peers):
        raise ValueError(f"{call}: there are only {machine.ranks} ranks.")
    return machine.exchange(f"{call} of {array.dtype}{list(array.shape)}", array)


def _combined(op: Op, x: Tensor, parts: list[Array]) -> Tensor:
    (result,) = execute(current_machine(), x._place, op, tuple(parts))
    assert result is not None
    return Tensor._of(result, x._place)


def all_reduce(x: Tensor, ring_id: int = 0, reduce_type: int = 0) -> Tensor:
    how = _REDUCTIONS[reduce_type]
    return _combined(ops.AllReduce(how), x, _from_all(f"all_reduce({how})", x, ring_id))


def all_reduce_(x: Tensor, ring_id: int = 0, reduce_type: int = 0) -> Tensor:
    return overwritten(x, all_reduce(x, ring_id, reduce_type))


def reduce(x: Tensor, ring_id: int = 0, root_id: int = 0, reduce_type: int = 0) -> Tensor:
    """Ranks other than the root get their own tensor back."""
    how = _REDUCTIONS[reduce_type]
    parts = _from_all(f"reduce({how}, dst={root_id})", x, ring_id, root_id)
    return _combined(ops.Reduce(how), x, parts) if current_machine().key.rank == root_id else x


def reduce_(x: Tensor, ring_id: int = 0, root_id: int = 0, reduce_type: int = 0) -> Tensor:
    return overwritten(x, reduce(x, ring_id, root_id, reduce_type))


def broadcast(x: Tensor, ring_id: int = 0, root: int = 0) -> Tensor:
    return _combined(ops.Broadcast(root), x, _from_all(f"broadcast(src={root})", x, ring_id, root))


def broadcast_(x: Tensor, ring_id: int = 0, root: int = 0) -> Tensor:
    return overwritten(x, broadcast(x, ring_id, root))


def gathered(x: Tensor, ring_id: int = 0) -> list[Tensor]:
    """Each rank's tensor."""
    parts = _from_all("all_gather", x, ring_id)
    return [_combined(ops.AllGather(rank), x, parts) for rank in range(len(parts))]


def all_gather(x: Tensor, ring_id: int, nranks: int) -> Tensor:
    if nranks != current_machine().ranks:
        lacks("groups of only some of the ranks")
    return concat(gathered(x, ring_id))
