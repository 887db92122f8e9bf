"""Other ways to look at a tensor's memory: strides, windows, crops and dtypes."""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from simamp.arithmetic.formats import Array, DType
from simamp.device import Arithmetic
from simamp.engine.dimension import is_dynamic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.indexing import Pick
from simamp.ops.layout import Reshape
from simamp.ops.shapes import has_rank, one_axis, with_length


class AsStrided(Pick):
    """The input in C order is the memory. The strides and the offset count elements."""

    name = "as_strided"
    is_view = True
    shape: Shape
    strides: tuple[int, ...]
    offset: int

    @property
    def reach(self) -> int:
        """How many elements the memory needs."""
        steps = zip(self.shape, self.strides, strict=True)
        return 0 if 0 in self.shape else self.offset + 1 + sum((n - 1) * by for n, by in steps)

    def infer(self, x: Shaped) -> Spec:
        if len(self.shape) != len(self.strides) or min((self.offset, *self.strides)) < 0:
            raise self.invalid("it needs a stride for each dimension, and nothing negative.")
        if self.reach > math.prod(x.shape):
            raise self.invalid(f"the view needs {self.reach} elements, more than {list(x.shape)}.")
        return Spec(self.shape, x.dtype)

    def pick(self, x: Array) -> Array:
        memory = np.ascontiguousarray(x).reshape(-1)[self.offset :]
        return as_strided(memory, self.shape, [by * x.itemsize for by in self.strides])


class SlidingWindows(Pick):
    """Each window's elements lie along a new last axis."""

    name = "tensor_unfold"
    is_view = True
    axis: int
    size: int
    step: int

    def infer(self, x: Shaped) -> Spec:
        axis = one_axis(self, self.axis, len(x.shape))
        if not x.shape or self.step <= 0 or not 0 <= self.size <= x.shape[axis]:
            raise self.invalid(f"{list(x.shape)} has no windows of {self.size} every {self.step}.")
        count = (x.shape[axis] - self.size) // self.step + 1
        return Spec((*with_length(x.shape, axis, count), self.size), x.dtype)

    def pick(self, x: Array) -> Array:
        axis = self.axis % x.ndim
        windows = sliding_window_view(x, self.size, axis, writeable=x.flags.writeable)
        return windows[(*[slice(None)] * axis, slice(None, None, self.step))]


class ViewShape(Reshape):
    """A reshape that may not copy."""

    name = "view_shape"

    def forward(self, on: Arithmetic, x: Array) -> Array:
        view = x.reshape(self.new_shape(x.shape))
        if x.size and not np.may_share_memory(x, view):
            raise self.invalid("The Tensor can not be viewed, please call reshape.")
        return view


class ViewDtype(Op):
    """The same bytes as another dtype, which changes the length of the last axis."""

    name = "view_dtype"
    moves_data = True
    is_view = True
    differentiable = 0
    amp_inputs = 0
    dtype: DType

    def infer(self, x: Shaped) -> Spec:
        if x.dtype.itemsize == self.dtype.itemsize:
            return Spec(x.shape, self.dtype)
        if not x.shape or x.shape[-1] * x.dtype.itemsize % self.dtype.itemsize:
            raise self.invalid(f"{x.dtype} of shape {list(x.shape)} is no whole {self.dtype}s.")
        length = x.shape[-1] * x.dtype.itemsize // self.dtype.itemsize
        return Spec((*x.shape[:-1], length), self.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        resizes = x.itemsize != self.dtype.itemsize
        if resizes and x.size and x.shape[-1] > 1 and x.strides[-1] != x.itemsize:
            raise self.invalid("the last axis must be contiguous.")
        return x.view(self.dtype)


class Crop(Op):
    name = "crop_tensor"
    phi_name = "crop"
    moves_data = True
    #: -1 takes all that is left of an axis.
    shape: Shape
    offsets: tuple[int, ...]

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, len(self.shape))
        has_rank(self, x, len(self.offsets))
        shape = []
        for whole, start, length in zip(x.shape, self.offsets, self.shape, strict=True):
            if start < 0 or length < -1 or (not is_dynamic(whole) and start + length > whole):
                raise self.invalid(f"{length} elements from {start} do not fit in {whole}.")
            shape.append(whole - start if length == -1 else length)
        return Spec(tuple(shape), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x[self._region()].copy()

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dx = np.zeros(saved.shape(), dy.dtype)
        dx[self._region()] = dy
        return dx

    def _region(self) -> tuple[slice, ...]:
        spans = zip(self.offsets, self.shape, strict=True)
        return tuple(slice(start, None if n == -1 else start + n) for start, n in spans)
