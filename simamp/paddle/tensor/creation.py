"""Making, copying, casting and moving tensors."""

import math
from typing import Any

from simamp.arithmetic.formats import BOOL, FLOATS, INT64
from simamp.framework.arguments import (
    deliver,
    dtype_or_default,
    integers,
    named,
    number,
    with_device,
    with_out,
    with_placement,
)
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.places import Place, device_at
from simamp.framework.runtime import unique_name
from simamp.framework.tensor import Parameter, Tensor, imported, method, moved, run
from simamp.ops import creation as ops
from simamp.paddle.base.layer_helper_base import LayerHelperBase
from simamp.paddle.base.param_attr import ParamAttr

__all__ = [
    "arange",
    "assign",
    "cast",
    "clone",
    "create_parameter",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "is_floating_point",
    "is_tensor",
    "linspace",
    "numel",
    "ones",
    "ones_like",
    "shape",
    "to_tensor",
    "zeros",
    "zeros_like",
]  # fmt: skip


def to_tensor(
    data: Any, dtype: DTypeLike = None, place: Any = None, stop_gradient: bool = True
) -> Tensor:
    if isinstance(data, Tensor):
        array = (data if dtype is None else astype(data.detach(), dtype))._array
    else:
        array = imported(data, dtype)
    tensor = Tensor._of(array, device_at(place))
    tensor._stop_gradient = stop_gradient
    return tensor


@with_placement
@with_out
def full(shape: Any, fill_value: Any, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    value = float(fill_value) if isinstance(fill_value, str) else number(fill_value)
    found = BOOL if dtype is None and isinstance(value, bool) else dtype_or_default(dtype)
    return run(ops.Full(integers(shape), found, value))


@with_placement
@with_out
def zeros(shape: Any, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full(shape, 0, dtype)


@with_placement
@with_out
def ones(shape: Any, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full(shape, 1, dtype)


@with_placement
def full_like(
    x: Tensor, fill_value: Any, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    return run(ops.FullLike(number(fill_value), numpy_dtype(dtype or x.dtype)), x)


@with_placement
def zeros_like(x: Tensor, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full_like(x, 0, dtype)


@with_placement
def ones_like(x: Tensor, dtype: DTypeLike = None, name: str | None = None) -> Tensor:
    return full_like(x, 1, dtype)


# Zeros, so that even a program that reads them gives the same bits every time.
empty, empty_like = zeros, zeros_like


@with_placement
@with_out
def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    dtype: DTypeLike = None,
    *,
    name: str | None = None,
) -> Tensor:
    start, end, step = map(number, (0, start, step) if end is None else (start, end, step))
    if step == 0:
        raise ValueError("(InvalidArgument) The step of range op should not be 0.")
    whole = all(isinstance(bound, int) for bound in (start, end, step))
    found = INT64 if dtype is None and whole else dtype_or_default(dtype)
    return run(ops.Range((max(math.ceil((end - start) / step), 0),), found, start, step))


@with_device
@with_out
def linspace(
    start: Any, stop: Any, num: Any, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    return run(ops.Linspace((int(num),), dtype_or_default(dtype), number(start), number(stop)))


@with_placement
@with_out
def eye(
    num_rows: int, num_columns: int | None = None, dtype: DTypeLike = None, name: str | None = None
) -> Tensor:
    columns = num_rows if num_columns is None else num_columns
    return run(ops.Eye(integers((num_rows, columns)), dtype_or_default(dtype)))


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    return deliver(run(ops.Assign(), x) if isinstance(x, Tensor) else to_tensor(x), output)


def clone(x: Tensor, name: str | None = None) -> Tensor:
    return run(ops.Assign(), x)


method(named("clone", lambda x: clone(x)))


@method
def contiguous(x: Tensor) -> Tensor:
    return x


@method
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    return run(ops.Cast(numpy_dtype(dtype)), x)


@method
def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    return self if numpy_dtype(dtype) == self._array.dtype else cast(self, dtype)


def _add_conversion(name: str, dtype: str) -> None:
    setattr(Tensor, name, lambda self: astype(self, dtype))


for _name, _dtype in {
    "float": "float32", "half": "float16", "bfloat16": "bfloat16", "double": "float64",
    "int": "int32", "long": "int64", "bool": "bool",
}.items():  # fmt: skip
    _add_conversion(_name, _dtype)


@method
def cpu(self: Tensor) -> Tensor:
    return moved(self, device_at("cpu"))


@method
def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    return moved(self, device_at(f"gpu:{device_id or 0}"))


@method
def to(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes a device, a dtype or both, or another tensor whose device and dtype to take."""
    device, dtype = kwargs.pop("device", None), kwargs.pop("dtype", None)
    for argument in (*args, kwargs.pop("other", None)):
        if isinstance(argument, Tensor):
            device, dtype = argument.place, argument.dtype
        elif isinstance(argument, Place) or (
            isinstance(argument, str) and not _names_dtype(argument)
        ):
            device = argument
        elif not isinstance(argument, bool | None):
            dtype = argument
    if unknown := kwargs.keys() - {"blocking", "non_blocking"}:
        raise TypeError(f"to() got an unexpected keyword argument {unknown.pop()!r}")
    result = self if dtype is None else astype(self, dtype)
    return result if device is None else moved(result, device_at(device))


def _names_dtype(text: str) -> bool:
    try:
        numpy_dtype(text)
    except TypeError:
        return False
    return True


@method
def fill_(x: Tensor, value: Any) -> Tensor:
    x._write(full_like(x.detach(), value)._array)
    return x


@method
def zero_(x: Tensor) -> Tensor:
    return fill_(x, 0)


@method
def copy_(self: Tensor, other: Tensor, blocking: bool = True) -> Tensor:
    self.set_value(other)
    return self


def shape(input: Tensor) -> Tensor:
    return run(ops.ShapeOf(), input)


@method
def numel(x: Tensor, name: str | None = None) -> Tensor:
    return run(ops.Size(), x)


@method
def is_floating_point(x: Tensor) -> bool:
    return x._array.dtype in FLOATS


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


def create_parameter(
    shape: Any,
    dtype: DTypeLike,
    name: str | None = None,
    attr: ParamAttr | None = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Parameter:
    helper = LayerHelperBase(unique_name("create_parameter"), "create_parameter")
    attr = ParamAttr(name=name) if attr is None else attr
    return helper.create_parameter(attr, shape, dtype, is_bias, default_initializer)
