"""Sums, means, extrema and scans along axes."""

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
from simamp.ops.shapes import one_axis, some_axes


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


class PNorm(Reduction):
    name = "p_norm"
    p: float = 2.0

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        if math.isinf(self.p):
            return (extrema.reduce_max if self.p > 0 else extrema.reduce_min)(np.abs(x), axes)
        if self.p == 0:
            return on.sum((x != 0).astype(x.dtype), axes)
        # Paddle squares by multiplying, and CUDA's pow(x, 2) is not always that.
        total = on.sum(x * x if self.p == 2 else on.power(np.abs(x), on.constant(self.p)), axes)
        return on.sqrt(total) if self.p == 2 else on.power(total, on.constant(1 / self.p))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x = saved.x
        norm, signed = self.spread(saved.y, x.shape), self.spread(dy, x.shape) * np.sign(x)
        if math.isinf(self.p):
            return signed * (np.abs(x) == norm)
        if self.p == 0:
            return np.zeros_like(x)
        return np.where(x == 0, 0, signed * on.power(np.abs(x) / norm, on.constant(self.p - 1)))


class SquaredL2Norm(Op):
    name = "squared_l2_norm"

    def infer(self, x: Shaped) -> Spec:
        return Spec((1,), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return on.sum(on.round(x * x).reshape(-1), (0,), keepdims=True)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return on.round(saved.x * dy.reshape(())) * 2


class ClipByNorm(Op):
    """Scales a tensor down, if need be, until its 2-norm is `max_norm`."""

    name = "clip_by_norm"
    differentiable = 0
    max_norm: float

    def infer(self, x: Shaped) -> Spec:
        if self.max_norm <= 0:
            raise self.invalid(f"max_norm should be greater than 0, not {self.max_norm}.")
        if x.dtype not in FLOATS:
            raise self.invalid(f"the input must hold floats, not {x.dtype}.")
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        norm, limit = on.sqrt(on.sum((x * x).reshape(-1), (0,))), on.constant(self.max_norm)
        return x if norm <= limit else x * (limit / norm)


class Scan(Op):
    """Each result combines the elements up to its own. A subclass works along the last axis."""

    #: What no elements combine to.
    identity: ClassVar[float]
    #: None runs through all the elements.
    axis: int | None
    #: A result leaves out its own element.
    exclusive: bool = False
    from_end: bool = False

    def infer(self, x: Shaped) -> Spec:
        one_axis(self, self.axis or 0, len(x.shape))
        return Spec((math.prod(x.shape),) if self.axis is None else x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        y = self.scan(on, self._turned(x))
        return self._turned_back(self.delayed(y) if self.exclusive else y, self.infer(x).shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        dy = self._turned(dy)
        if self.exclusive:
            dy = np.concatenate([dy[..., 1:], np.zeros_like(dy[..., :1])], -1)
        return self._turned_back(self.scan_gradient(on, dy, self._turned(saved.x)), saved.shape())

    def scan(self, on: Arithmetic, x: Array) -> Array:
        raise NotImplementedError

    def scan_gradient(self, on: Arithmetic, dy: Array, x: Array) -> Array:
        raise NotImplementedError

    def delayed(self, y: Array) -> Array:
        return np.concatenate([np.full_like(y[..., :1], self.identity), y[..., :-1]], -1)

    def _turned(self, x: Array) -> Array:
        x = x.reshape(-1) if self.axis is None or not x.ndim else x.swapaxes(self.axis, -1)
        return x[..., ::-1] if self.from_end else x

    def _turned_back(self, y: Array, shape: Shape) -> Array:
        y = y[..., ::-1] if self.from_end else y
        return y.swapaxes(self.axis or 0, -1).reshape(shape)


class CumSum(Scan):
    """One running total, kept wide and rounded as it is stored."""

    name = "cumsum"
    identity = 0

    def scan(self, on: Arithmetic, x: Array) -> Array:
        # Each element adds one term to the one before it, so numpy has no order to choose.
        return np.cumsum(x, -1, x.dtype)

    def scan_gradient(self, on: Arithmetic, dy: Array, x: Array) -> Array:
        return self.scan(on, dy[..., ::-1])[..., ::-1]
