"""Sums, means, products and extrema along axes."""

import math
from typing import ClassVar

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import BOOL, FLOAT32, FLOATS, INT32, INT64, Array, DType
from simamp.arithmetic.rounding import convert, widen
from simamp.arithmetic.sums import tree_product
from simamp.device import Arithmetic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Arrays, Op, Saved, Shape, Shaped, Spec
from simamp.ops.shapes import broadcast, some_axes, unbroadcast


class Reduction(Op):
    #: Empty for all axes.
    axes: tuple[int, ...] = ()
    keepdims: bool = False

    def infer(self, x: Shaped) -> Spec:
        if len(self.axes) > max(len(some_axes(self, self.axes, len(x.shape))), 1):
            paddle_rejects(self.invalid("Axis contains duplicate dimensions."))
        return Spec(self._shape(x.shape, self.keepdims), self.result_dtype(x.dtype))

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def forward(self, on: Arithmetic, x: Array) -> Array:
        reduced = self.reduce(on, x, some_axes(self, self.axes, x.ndim))
        return reduced.reshape(self._shape(x.shape, self.keepdims))

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        raise NotImplementedError

    def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array:
        """Each element has a share in one result only, and the gradient says which share."""
        shares = self.backward(on, np.ones_like(saved.y), saved)
        axes = some_axes(self, self.axes, shares.ndim)
        return on.sum(shares * tangents[0], axes).reshape(saved.y.shape)

    def spread(self, reduced: Array, shape: Shape) -> Array:
        """Broadcast a result, or its gradient, back over the input."""
        return np.broadcast_to(reduced.reshape(self._shape(shape, keepdims=True)), shape)

    def count(self, shape: Shape) -> int:
        return math.prod(shape[axis] for axis in some_axes(self, self.axes, len(shape)))

    def _shape(self, shape: Shape, keepdims: bool) -> Shape:
        axes = some_axes(self, self.axes, len(shape))
        return tuple(
            1 if axis in axes else n for axis, n in enumerate(shape) if keepdims or axis not in axes
        )


class Sum(Reduction):
    name = "reduce_sum"
    dtype: DType | None = None

    def result_dtype(self, dtype: DType) -> DType:
        return self.dtype or (INT64 if dtype in (BOOL, INT32) else dtype)

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        dtype = self.result_dtype(on.dtype)
        return on.sum(x if dtype == on.dtype else widen(convert(x, dtype)), axes)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self.spread(dy, saved.shape())


class NanSum(Sum):
    name = "nansum"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return super().reduce(on, np.where(np.isnan(x), 0, x), axes)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(np.isnan(saved.x), 0, super().backward(on, dy, saved))


class Mean(Reduction):
    name = "reduce_mean"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        if x.dtype.kind in "biu":
            return on.sum(x.astype(INT64), axes) / self.count(x.shape)
        return on.sum(x, axes) / on.constant(self.count(x.shape))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self.spread(dy / on.constant(self.count(saved.shape())), saved.shape())


class MeanAll(Mean):
    name = "mean"
    phi_name = "mean_all"


class Prod(Reduction):
    name = "reduce_prod"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return tree_product(x, axes)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return self.spread(on.round(dy * saved.y), saved.shape()) * on.round(1 / saved.x)


class Extreme(Reduction):
    """The gradient goes to each element that equals the result."""

    def infer(self, x: Shaped) -> Spec:
        if self.count(x.shape) == 0:
            raise self.invalid("Cannot perform reduction along an axis that has a size of 0.")
        return super().infer(x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        is_extreme = saved.x == self.spread(saved.y, saved.shape())
        whole = self.spread(dy, saved.shape()) * is_extreme
        if not self.ties_share(on):
            return whole
        count = is_extreme.sum(some_axes(self, self.axes, is_extreme.ndim), keepdims=True)
        return whole / count.astype(whole.dtype)

    def ties_share(self, on: Arithmetic) -> bool:
        paddle = on.device.paddle
        return paddle.composition.version >= 2 and bool(paddle.backend.ties_share_gradient)


class Max(Extreme):
    name = "reduce_max"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return extrema.reduce_max(x, axes)


class Min(Extreme):
    name = "reduce_min"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return extrema.reduce_min(x, axes)


class SharedMax(Max):
    """Equal extremes share the gradient, on every device."""

    name = "reduce_amax"

    def ties_share(self, on: Arithmetic) -> bool:
        return True


class SharedMin(Min):
    name = "reduce_amin"

    def ties_share(self, on: Arithmetic) -> bool:
        return True


class Logical(Reduction):
    def result_dtype(self, dtype: DType) -> DType:
        return BOOL


class All(Logical):
    name = "reduce_all"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return np.asarray(np.all(x, axes))


class Any(Logical):
    name = "reduce_any"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return np.asarray(np.any(x, axes))


class ArgExtreme(Reduction):
    """The first of the extremes along one axis, or in C order."""

    #: The method of an array that finds it.
    pick: ClassVar[str]
    dtype: DType = INT64

    def result_dtype(self, dtype: DType) -> DType:
        return self.dtype

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return np.asarray(getattr(x, self.pick)(axes[0] if len(axes) == 1 else None))


class ArgMax(ArgExtreme):
    name = "arg_max"
    phi_name = "argmax"
    pick = "argmax"


class ArgMin(ArgExtreme):
    name = "arg_min"
    phi_name = "argmin"
    pick = "argmin"


class LogSumExp(Reduction):
    name = "logsumexp"

    def result_dtype(self, dtype: DType) -> DType:
        return dtype if dtype in FLOATS else FLOAT32

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        x = x if x.dtype in FLOATS else x.astype(FLOAT32)
        top = extrema.reduce_max(x, axes, keepdims=True)
        top = np.where(np.isinf(top), 0, top)
        return top + on.log(on.sum(on.exp(x - top), axes, keepdims=True))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x = saved.x
        return self.spread(dy, x.shape) * on.exp(x - self.spread(saved.y, x.shape))


class ReduceAs(Op):
    """Sums the first input down to the shape of the second."""

    name = "reduce_as"
    phi_name = "reduce_as"
    differentiable = 1

    @property
    def is_linear(self) -> bool:
        return True

    def infer(self, x: Shaped, target: Shaped) -> Spec:
        if broadcast(self, x.shape, target.shape) != x.shape:
            raise self.invalid(f"{list(x.shape)} cannot be summed to {list(target.shape)}.")
        return Spec(target.shape, Sum().result_dtype(x.dtype))

    def forward(self, on: Arithmetic, x: Array, target: Array) -> Array:
        return unbroadcast(on, x.astype(Sum().result_dtype(x.dtype)), target.shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.broadcast_to(dy, saved.shape())
