"""Other ways to look at a tensor's memory."""

import numpy as np

from simamp.framework.arguments import IntArray, integers
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor, run
from simamp.ops import windows as ops

__all__ = [
    "as_strided", "crop", "set_", "tensor_unfold", "view_dtype", "view_shape",
]  # fmt: skip


def _strided(x: Tensor, dims: IntArray, stride: IntArray, offset: int) -> ops.AsStrided:
    """Paddle counts the offset in bytes, from the start of the memory under `x`."""
    array = x._array
    if not array.flags.c_contiguous or array.nbytes != x._storage.array.nbytes:
        lacks("new strides for a tensor that is a slice or a transpose of another")
    op = ops.AsStrided(integers(dims), integers(stride), offset // array.itemsize)
    if offset % array.itemsize:
        raise op.invalid(f"the offset must be a multiple of {array.itemsize} bytes, not {offset}.")
    return op


def as_strided(
    input: Tensor, dims: IntArray = (), stride: IntArray = (), offset: int = 0
) -> Tensor:
    return run(_strided(input, dims, stride, offset), input)


def set_(
    x: Tensor, source: Tensor, dims: IntArray = (), stride: IntArray = (), offset: int = 0
) -> Tensor:
    """Make `x` a view of the source's memory. If that is too short, of a copy padded with zeros."""
    op = _strided(source, dims, stride, offset)
    if (missing := op.reach - source.size) > 0:
        source = Tensor._of(np.pad(source._array.reshape(-1), (0, missing)), source._place)
    op.infer(source._array)
    x._share(source, op.pick)
    return x


def tensor_unfold(input: Tensor, axis: int, size: int, step: int) -> Tensor:
    return run(ops.SlidingWindows(axis, size, step), input)


def view_shape(input: Tensor, dims: IntArray = ()) -> Tensor:
    return run(ops.ViewShape(integers(dims)), input)


def view_dtype(input: Tensor, dtype: DTypeLike) -> Tensor:
    return run(ops.ViewDtype(numpy_dtype(dtype)), input)


def crop(x: Tensor, shape: IntArray = (), offsets: IntArray = ()) -> Tensor:
    return run(ops.Crop(integers(shape), integers(offsets)), x)
