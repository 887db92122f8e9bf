"""The rarer reductions: shared extremes, partial sums, traces and distances."""

import math

import numpy as np

from simamp.arithmetic.formats import BOOL, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.reductions import Max, Min, PNorm, Sum
from simamp.ops.shapes import broadcast, holds_floats, one_axis, same_dtype, unbroadcast


class SharedMax(Max):
    """Equal extremes share the gradient, on every device."""

    name = "reduce_amax"

    def ties_share(self, on: Arithmetic) -> bool:
        return True


class SharedMin(Min):
    name = "reduce_amin"

    def ties_share(self, on: Arithmetic) -> bool:
        return True


class NanSum(Sum):
    name = "nansum"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return super().reduce(on, np.where(np.isnan(x), 0, x), axes)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(np.isnan(saved.x), 0, super().backward(on, dy, saved))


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


class Trace(Op):
    name = "trace"
    offset: int
    row_axis: int
    column_axis: int

    @property
    def is_linear(self) -> bool:
        return True

    def infer(self, x: Shaped) -> Spec:
        sides = {one_axis(self, axis, len(x.shape)) for axis in (self.row_axis, self.column_axis)}
        if len(sides) < 2:
            raise self.invalid(f"it needs two different axes of shape {list(x.shape)}.")
        return Spec(tuple(n for axis, n in enumerate(x.shape) if axis not in sides), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return on.sum(x.diagonal(self.offset, self.row_axis, self.column_axis), (x.ndim - 2,))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        sides = self.row_axis, self.column_axis
        rows, columns = (saved.shape()[axis] for axis in sides)
        matrices = np.where(np.eye(rows, columns, self.offset, BOOL), dy[..., None, None], 0)
        return np.moveaxis(matrices, (-2, -1), sides)


class Distance(Op):
    """The p-norm of the difference."""

    name = "dist"
    p: float

    def infer(self, a: Shaped, b: Shaped) -> Spec:
        same_dtype(self, a, b)
        holds_floats(self, a)
        broadcast(self, a.shape, b.shape)
        return Spec((), a.dtype)

    def forward(self, on: Arithmetic, a: Array, b: Array) -> Array:
        return PNorm(p=self.p).forward(on, on.round(a - b))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        of_norm = Saved([on.round(saved.x - saved.input(1))], saved.outputs, (True,))
        gradient = on.round(PNorm(p=self.p).backward(on, dy, of_norm))
        return unbroadcast(on, gradient, saved.shape(0)), unbroadcast(on, -gradient, saved.shape(1))


class Renorm(Op):
    """Scales each slice along the axis down, if need be, until its p-norm is `max_norm`."""

    name = "renorm"
    p: float
    axis: int
    max_norm: float

    def infer(self, x: Shaped) -> Spec:
        one_axis(self, self.axis, len(x.shape))
        holds_floats(self, x)
        if not 0 < self.p < math.inf:
            raise self.invalid(f"p must be positive and finite, not {self.p}.")
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        norms = self._norms(on, x)
        return np.where(norms > self.max_norm, x * (self.max_norm / norms), x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x = saved.x
        norms = self._norms(on, x)
        slopes = np.sign(x) * on.power(np.abs(x) / norms, on.constant(self.p - 1))
        shrunk = (dy - slopes * self._total(on, dy * x) / norms) * (self.max_norm / norms)
        return np.where(norms > self.max_norm, shrunk, dy)

    def _norms(self, on: Arithmetic, x: Array) -> Array:
        total = self._total(on, on.power(np.abs(x), on.constant(self.p)))
        return on.power(total, on.constant(1 / self.p))

    def _total(self, on: Arithmetic, x: Array) -> Array:
        others = tuple(axis for axis in range(x.ndim) if axis != self.axis % x.ndim)
        return on.sum(x, others, keepdims=True)


class IsEmpty(Op):
    name = "is_empty"
    moves_data = True

    def infer(self, x: Shaped) -> Spec:
        return Spec((), BOOL)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.asarray(x.size == 0)
