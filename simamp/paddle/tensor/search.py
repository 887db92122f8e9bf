"""Finding, selecting and sorting."""

from typing import NamedTuple, overload

from simamp.framework.arguments import Scalar, deliver, with_out
from simamp.framework.c_ops import searching
from simamp.framework.checks import expect
from simamp.framework.keyword_aliases import aliased
from simamp.framework.runtime import current_mode
from simamp.framework.tensor import Tensor, method, run
from simamp.ops import binary, indexing
from simamp.paddle import _C_ops
from simamp.paddle.tensor.creation import to_tensor

__all__ = [
    "argmax", "argmin", "argsort", "index_sample", "index_select", "masked_select", "nonzero",
    "sort", "topk", "where",
]  # fmt: skip


argmax = method(_C_ops.argmax)
argmin = method(_C_ops.argmin)


@method
@aliased
def nonzero(
    x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None
) -> Tensor | tuple[Tensor, ...]:
    return tuple(searching.positions(x)) if as_tuple else searching.nonzero(x, out=out)


@method
@aliased
@with_out
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    return _C_ops.masked_select(x, mask)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: Tensor, x: Scalar, y: Scalar, name: str | None = None, *, out: Tensor | None = None
) -> Tensor: ...
@method
@aliased
def where(
    condition: Tensor,
    x: Scalar | None = None,
    y: Scalar | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor | tuple[Tensor, ...]:
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("either both or neither of x and y should be given")
    x, y = (value if isinstance(value, Tensor) else to_tensor(value) for value in (x, y))
    if current_mode().expands_for_where:
        condition, x, y = _C_ops.broadcast_tensors([condition, x, y])
    return deliver(run(binary.Where(), x, y, condition), out)


@method
@aliased
@with_out
def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    return run(indexing.IndexSelect(axis), x, index)


@method
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    return _C_ops.index_sample(x, index)


@method
def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    return run(indexing.Sort(axis, descending), x)


@method
@aliased
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    return run.outputs(indexing.Sort(axis, descending), x)[1]


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


@method
@aliased
def topk(
    x: Tensor,
    k: int | Tensor,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> ValuesAndIndices:
    expect(isinstance(k, Tensor) or k >= 1, "(InvalidArgument) topk: k must be >= 1.", ValueError)
    return ValuesAndIndices(
        *_C_ops.topk(x, k, -1 if axis is None else axis, largest, sorted, out=out)
    )
