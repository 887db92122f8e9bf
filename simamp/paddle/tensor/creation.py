"""Making and copying tensors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simamp.arithmetic.formats import BOOL, INT64
from simamp.framework.arguments import (
    IntArray,
    Scalar,
    TensorLike,
    as_dtype,
    deliver,
    dtype_or_default,
    integers,
    named,
    number,
    with_device,
    with_out,
    with_placement,
    with_sizes,
)
from simamp.framework.checks import expect
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import aliased
from simamp.framework.parameters import Parameter
from simamp.framework.places import PlaceLike, device_at
from simamp.framework.runtime import composition, is_static, unique_name
from simamp.framework.tensor import Tensor, imported, method, run
from simamp.ops import creation
from simamp.paddle import _C_ops
from simamp.paddle.base.layer_helper_base import LayerHelperBase
from simamp.paddle.base.param_attr import ParamAttr

if TYPE_CHECKING:
    from simamp.paddle.nn.initializer import Initializer

__all__ = [
    "arange", "assign", "clone", "create_parameter", "diag",
    "empty", "empty_like", "eye", "full",
    "full_like", "linspace", "meshgrid", "ones", "ones_like", "to_tensor", "tril", "triu", "zeros",
    "zeros_like",
]  # fmt: skip


def to_tensor(
    data: TensorLike, dtype: DTypeLike = None, place: PlaceLike = None, stop_gradient: bool = True
) -> Tensor:
    if isinstance(data, Tensor):
        array = (data if dtype is None else as_dtype(data.detach(), dtype))._array
    else:
        expect(not isinstance(data, range), "A Tensor cannot be made from a range.", TypeError)
        array = imported(data, dtype)
    tensor = Tensor._of(array, device_at(place))
    tensor._put(place)
    tensor._stop_gradient = stop_gradient
    return tensor


@aliased
@with_placement
@with_out
def full(
    shape: IntArray, fill_value: Scalar, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    found = (
        BOOL if dtype is None and isinstance(number(fill_value), bool) else dtype_or_default(dtype)
    )
    return _C_ops.full(shape, fill_value, found)


@aliased
@with_placement
@with_out
@with_sizes
def zeros(shape: IntArray, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full(shape, 0, dtype)


@aliased
@with_placement
@with_out
@with_sizes
def ones(shape: IntArray, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full(shape, 1, dtype)


@aliased
@with_placement
def full_like(
    x: Tensor, fill_value: Scalar, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    return _C_ops.full_like(x, fill_value, dtype)


@aliased
@with_placement
def zeros_like(x: Tensor, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full_like(x, 0, dtype)


@aliased
@with_placement
def ones_like(x: Tensor, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full_like(x, 1, dtype)


@aliased
@with_placement
@with_out
@with_sizes
def empty(shape: IntArray, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    """Zeros, so that even a program that reads them gives the same bits every time."""
    return full(shape, 0, dtype)


@aliased
@with_placement
def empty_like(x: Tensor, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full_like(x, 0, dtype)


def _make_on_host(values: Sequence[Scalar], dtype: DTypeLike) -> None:
    """Eager Paddle makes a tensor of each of these numbers, and so they show in statistics."""
    for value in values if composition() >= 2 and not is_static() else ():
        if not isinstance(value, Tensor):
            _C_ops.full([1], value, dtype, "cpu")


@with_placement
@with_out
def arange(
    start: Scalar = 0,
    end: Scalar | None = None,
    step: Scalar = 1,
    dtype: DTypeLike = None,
    *,
    name: str | None = None,
) -> Tensor:
    bounds = (0, start, step) if end is None else (start, end, step)
    start, end, step = map(number, bounds)
    whole = all(isinstance(bound, int) for bound in (start, end, step))
    found = INT64 if dtype is None and whole else dtype_or_default(dtype)
    _make_on_host(bounds, found)
    return _C_ops.arange(start, end, step, found)


@aliased
@with_device
@with_out
def linspace(
    start: Scalar, stop: Scalar, num: int | Tensor, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    _make_on_host((start, stop), dtype_or_default(dtype))
    _make_on_host((num,), "int32")
    return _C_ops.linspace(start, stop, num, dtype_or_default(dtype))


@aliased
@with_placement
@with_out
def eye(
    num_rows: int, num_columns: int | None = None, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    columns = num_rows if num_columns is None else num_columns
    return run(creation.Eye(integers((num_rows, columns)), dtype_or_default(dtype)))


def assign(x: TensorLike, output: Tensor | None = None) -> Tensor:
    if not isinstance(x, Tensor):
        if output is None and not is_static() and not isinstance(x, np.ndarray):
            x = np.array(x, ndmin=1)  # As in Paddle, so floats stay float64.
        return deliver(to_tensor(x), output)
    if x is output:
        if composition() < 2 and not is_static():
            _C_ops.assign(x)  # Only for the event, which recordings of revision 1 hold.
        return x
    return _C_ops.assign(x) if output is None else _C_ops.assign_out_(x, output)


def clone(x: Tensor, name: str | None = None) -> Tensor:
    return run(creation.Assign(), x)


method(named("clone", lambda x: clone(x)))


tril = method(_C_ops.tril)


triu = method(_C_ops.triu)


def meshgrid(*args: Any, **kwargs: str | None) -> list[Tensor]:
    indexing = kwargs.get("indexing") or "ij"
    if indexing not in ("ij", "xy"):
        raise ValueError(f"meshgrid: indexing must be 'ij' or 'xy', but got {indexing}")
    vectors = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    if indexing == "ij":
        return _C_ops.meshgrid(vectors)
    grids = _C_ops.meshgrid([*vectors[1::-1], *vectors[2:]])
    return [*grids[1::-1], *grids[2:]]


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike,
    name: str | None = None,
    attr: ParamAttr | None = None,
    is_bias: bool = False,
    default_initializer: "Initializer | None" = None,
) -> Parameter:
    helper = LayerHelperBase(unique_name("create_parameter"), "create_parameter")
    attr = ParamAttr(name=name) if attr is None else attr
    return helper.create_parameter(attr, shape, dtype, is_bias, default_initializer)


@method
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    return _C_ops.diag(x, offset, padding_value)
