"""What ranks compute together. There is one ring, number 0, and every rank is on it."""

from simamp.framework.c_ops.layout import concat
from simamp.framework.c_ops.signatures import overwritten
from simamp.framework.collectives import combined, from_all
from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor
from simamp.ops import collectives as ops

__all__ = [
    "all_gather",
    "all_reduce",
    "all_reduce_",
    "broadcast",
    "broadcast_",
    "reduce",
    "reduce_",
]

#: In the order of their numbers.
_REDUCTIONS = ("sum", "max", "min", "prod", "avg")


def all_reduce(x: Tensor, ring_id: int = 0, reduce_type: int = 0) -> Tensor:
    refuse("_C_ops.all_reduce", ring_id=ring_id or None)
    how = _REDUCTIONS[reduce_type]
    return combined(ops.AllReduce(how), x, from_all(f"all_reduce({how})", x))


def all_reduce_(x: Tensor, ring_id: int = 0, reduce_type: int = 0) -> Tensor:
    return overwritten(x, all_reduce(x, ring_id, reduce_type))


def reduce(x: Tensor, ring_id: int = 0, root_id: int = 0, reduce_type: int = 0) -> Tensor:
    """Ranks other than the root get their own tensor back."""
    refuse("_C_ops.reduce", ring_id=ring_id or None)
    how = _REDUCTIONS[reduce_type]
    parts = from_all(f"reduce({how}, dst={root_id})", x, root_id)
    return combined(ops.Reduce(how), x, parts) if current_machine().key.rank == root_id else x


def reduce_(x: Tensor, ring_id: int = 0, root_id: int = 0, reduce_type: int = 0) -> Tensor:
    return overwritten(x, reduce(x, ring_id, root_id, reduce_type))


def broadcast(x: Tensor, ring_id: int = 0, root: int = 0) -> Tensor:
    refuse("_C_ops.broadcast", ring_id=ring_id or None)
    return combined(ops.Broadcast(root), x, from_all(f"broadcast(src={root})", x, root))


def broadcast_(x: Tensor, ring_id: int = 0, root: int = 0) -> Tensor:
    return overwritten(x, broadcast(x, ring_id, root))


def gathered(x: Tensor) -> list[Tensor]:
    """Each rank's tensor."""
    parts = from_all("all_gather", x)
    return [combined(ops.AllGather(rank), x, parts) for rank in range(len(parts))]


def all_gather(x: Tensor, ring_id: int, nranks: int) -> Tensor:
    refuse("_C_ops.all_gather", ring_id=ring_id or None, nranks=nranks != current_machine().ranks)
    return concat(gathered(x))
