"""What ranks compute together. Each op takes every rank's tensor, in rank order."""

from functools import reduce

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.ops.shapes import Elementwise

_COMBINE = {
    "sum": np.add,
    "avg": np.add,
    "prod": np.multiply,
    "max": extrema.maximum,
    "min": extrema.minimum,
}


class Collective(Elementwise):
    @property
    def kernel_name(self) -> None:
        return None


class Combining(Collective):
    """From rank 0 up, rounding to the tensors' dtype each time. An average scales floats first."""

    how: str

    def forward(self, on: Arithmetic, *parts: Array) -> Array:
        if self.how == "avg" and parts[0].dtype.kind in "iu":
            total = reduce(np.add, parts)  # NCCL divides the sum, towards zero.
            return (total - np.fmod(total, len(parts))) // len(parts)
        if self.how == "avg":
            parts = tuple(on.round(part * (1 / len(parts))) for part in parts)
        return reduce(lambda total, part: on.round(_COMBINE[self.how](total, part)), parts)  # type: ignore[operator]


class AllReduce(Combining):
    name = "all_reduce"


class Reduce(Combining):
    name = "reduce"


class ReduceScatter(Combining):
    """Takes each rank's part of this rank's share."""

    name = phi_name = "reduce_scatter"


class Choosing(Collective):
    """Gives one rank's tensor."""

    moves_data = True
    source: int

    def forward(self, on: Arithmetic, *parts: Array) -> Array:
        return parts[self.source]


class Broadcast(Choosing):
    name = "broadcast"


class AllGather(Choosing):
    """One rank's part of the result."""

    name = "all_gather"


class Arrival(Collective):
    """What came from one rank."""

    moves_data = True

    def forward(self, on: Arithmetic, part: Array) -> Array:
        return part


class Receive(Arrival):
    name = "p_recv"
    c_ops_name = None


class AllToAll(Arrival):
    name = "all_to_all"


class Gather(Arrival):
    name = "gather_to"
    c_ops_name = None


class Scatter(Arrival):
    name = "scatter_from"
    c_ops_name = None
