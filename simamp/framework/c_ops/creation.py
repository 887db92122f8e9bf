"""Making, copying and casting tensors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.formats import FLOATS, INT32, DType
from simamp.engine.op import UNKNOWN
from simamp.framework.arguments import IntArray, Scalar, deliver, integers, number, with_out
from simamp.framework.c_ops.signatures import made, overwritten
from simamp.framework.dtypes import DTypeLike, finfo, numpy_dtype
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.places import PlaceLike, device_at, place_of
from simamp.framework.runtime import current_machine, current_mode
from simamp.framework.tensor import Tensor, imported, moved, run
from simamp.ops import creation as ops

__all__ = [
    "arange", "assign", "assign_", "assign_out_", "assign_value", "assign_value_", "cast", "cast_",
    "empty", "empty_like", "eye", "fill", "fill_", "full", "full_", "full_like", "full_with_tensor",
    "linspace", "logspace", "memcpy", "numel", "one_hot", "range_v2", "shape", "shape64",
]  # fmt: skip


def _value(value: Scalar | str) -> float:
    return float(value) if isinstance(value, str) else number(value)


def _listed(shape: IntArray) -> Sequence[Any]:
    return shape if isinstance(shape, list | tuple) else [shape]


@with_out
def full(
    shape: IntArray, value: Scalar | str, dtype: DTypeLike = "float32", place: PlaceLike = None
) -> Tensor:
    if any(isinstance(n, Tensor) and n._is_symbolic() for n in _listed(shape)):
        return full_with_tensor(full([1], value, dtype, place), shape, dtype)
    return made(ops.Full(integers(shape), numpy_dtype(dtype), _value(value)), place)


def full_(
    output: Tensor,
    shape: IntArray,
    value: Scalar | str,
    dtype: DTypeLike = "float32",
    place: PlaceLike = None,
) -> Tensor:
    kind = ops.Fill if current_mode().fills_in_place else ops.Full
    values = made(kind(integers(shape), numpy_dtype(dtype), _value(value)), place)
    return overwritten(output, values)


def full_with_tensor(value: Tensor, shape: IntArray, dtype: DTypeLike = "float32") -> Tensor:
    sizes = list(shape) if isinstance(shape, Tensor) and shape.ndim else _listed(shape)
    if any(n < 0 for n in sizes if not isinstance(n, Tensor)):
        raise ValueError(f"(InvalidArgument) full_with_tensor: {shape} has a negative dimension.")
    declared = tuple(UNKNOWN if isinstance(n, Tensor) else int(n) for n in sizes)
    given = (n for n in sizes if isinstance(n, Tensor))
    return run(ops.FullWithTensor(declared, numpy_dtype(dtype)), value, *given)


def memcpy(x: Tensor, dst_place_type: int) -> Tensor:
    """0 stands for the host. The other numbers are kinds of card, and of pinned memory."""
    if dst_place_type not in range(5):
        raise ValueError(f"(InvalidArgument) memcpy: {dst_place_type} is no kind of place.")
    machine = current_machine()
    return moved(assign(x), place_of(machine.device if dst_place_type else machine.cpu))


def _holds(dtype: DType, value: float) -> bool:
    if dtype in FLOATS:
        return not math.isfinite(value) or abs(value) <= finfo(dtype).max
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low <= value <= high


def full_like(
    x: Tensor, value: Scalar | str, dtype: DTypeLike = None, place: PlaceLike = None
) -> Tensor:
    op = ops.FullLike(_value(value), numpy_dtype(dtype or x.dtype))
    if not _holds(op.dtype, op.value):
        paddle_rejects(op.invalid("The filled value is out of range for target type."))
    result = run(op, x)
    return result if place is None else moved(result, place)


def fill(x: Tensor, value: Scalar = 0) -> Tensor:
    return run(ops.FullLike(number(value), x._array.dtype), x)


def fill_(x: Tensor, value: Scalar = 0) -> Tensor:
    return run.refill(x, fill(x, value))


@with_out
def empty(shape: IntArray, dtype: DTypeLike = "float32", place: PlaceLike = None) -> Tensor:
    """Zeros, so that even a program that reads them gives the same bits every time."""
    return full(shape, 0, dtype, place)


def empty_like(x: Tensor, dtype: DTypeLike = None, place: PlaceLike = None) -> Tensor:
    return full_like(x, 0, dtype, place)


def _steps(start: float, end: float, step: float) -> float:
    if step == 0:
        raise ValueError("(InvalidArgument) The step of range op should not be 0.")
    return (end - start) / step


@with_out
def arange(
    start: Scalar, end: Scalar, step: Scalar, dtype: DTypeLike, place: PlaceLike = None
) -> Tensor:
    first, last, stride = map(number, (start, end, step))
    count = max(math.ceil(_steps(first, last, stride)), 0)
    return made(ops.Range((count,), numpy_dtype(dtype), first, stride), place)


@with_out
def range_v2(
    start: Scalar, end: Scalar, step: Scalar, dtype: DTypeLike, place: PlaceLike = None
) -> Tensor:
    """Unlike `arange`, it includes the end."""
    first, last, stride = map(number, (start, end, step))
    count = max(math.floor(_steps(first, last, stride)) + 1, 0)
    return made(ops.Range((count,), numpy_dtype(dtype), first, stride), place)


@with_out
def linspace(
    start: Scalar, stop: Scalar, num: int | Tensor, dtype: DTypeLike, place: PlaceLike = None
) -> Tensor:
    return made(ops.Linspace((int(num),), numpy_dtype(dtype), number(start), number(stop)), place)


def logspace(
    start: Scalar,
    stop: Scalar,
    num: int | Tensor,
    base: Scalar,
    dtype: DTypeLike,
    place: PlaceLike = None,
) -> Tensor:
    numbers = map(number, (start, stop, base))
    return made(ops.Logspace((int(num),), numpy_dtype(dtype), *numbers), place)


@with_out
def eye(
    num_rows: int | Tensor,
    num_columns: int | Tensor,
    dtype: DTypeLike = "float32",
    place: PlaceLike = None,
) -> Tensor:
    rows, columns = int(num_rows), int(num_columns)
    return made(ops.Eye((rows, rows if columns == -1 else columns), numpy_dtype(dtype)), place)


def one_hot(x: Tensor, num_classes: int | Tensor) -> Tensor:
    return run(ops.OneHot(int(num_classes)), x)


def assign(x: Tensor) -> Tensor:
    return run(ops.Assign(), x)


def assign_(x: Tensor) -> Tensor:
    return run.in_place(ops.Assign(), x)


def assign_out_(x: Tensor, output: Tensor) -> Tensor:
    deliver(assign(x), output)._storage.version += 1
    return output


def assign_value(
    shape: IntArray, dtype: DTypeLike, values: Sequence[float], place: PlaceLike = None
) -> Tensor:
    return Tensor._of(imported(np.reshape(values, integers(shape)), dtype), device_at(place))


def assign_value_(
    output: Tensor,
    shape: IntArray,
    dtype: DTypeLike,
    values: Sequence[float],
    place: PlaceLike = None,
) -> Tensor:
    return overwritten(output, assign_value(shape, dtype, values, place))


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    return run(ops.Cast(numpy_dtype(dtype)), x)


def cast_(x: Tensor, dtype: DTypeLike) -> Tensor:
    return run.in_place(ops.Cast(numpy_dtype(dtype)), x)


def shape64(input: Tensor) -> Tensor:
    return run(ops.ShapeOf(), input)


def shape(input: Tensor) -> Tensor:
    return cast(shape64(input), INT32)


def numel(x: Tensor) -> Tensor:
    return run(ops.Size(), x)
