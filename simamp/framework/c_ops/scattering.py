"""Writing and accumulating values at positions."""

from simamp.framework.arguments import with_out
from simamp.framework.tensor import Tensor, run
from simamp.ops import scattering as ops

__all__ = [
    "index_add", "index_add_", "put_along_axis", "put_along_axis_", "scatter", "scatter_",
    "scatter_nd_add",
]  # fmt: skip


@with_out
def scatter(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True) -> Tensor:
    return run(ops.Scatter(overwrite), x, updates, index)


def scatter_(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True) -> Tensor:
    return run.in_place(ops.Scatter(overwrite), x, updates, index)


def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    return run(ops.ScatterNdAdd(), x, updates, index)


@with_out
def index_add(x: Tensor, index: Tensor, add_value: Tensor, axis: int = 0) -> Tensor:
    return run(ops.IndexAdd(axis), x, add_value, index)


def index_add_(x: Tensor, index: Tensor, add_value: Tensor, axis: int = 0) -> Tensor:
    return run.in_place(ops.IndexAdd(axis), x, add_value, index)


@with_out
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Tensor,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
) -> Tensor:
    return run(ops.PutAlongAxis(axis, reduce, include_self), arr, values, indices)


def put_along_axis_(
    arr: Tensor,
    indices: Tensor,
    values: Tensor,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
) -> Tensor:
    return run.in_place(ops.PutAlongAxis(axis, reduce, include_self), arr, values, indices)
