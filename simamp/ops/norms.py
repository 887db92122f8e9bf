"""Norms and distances, and scaling a tensor down to a norm."""

import math

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import FLOATS, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.reductions import Reduction
from simamp.ops.shapes import broadcast, holds_floats, one_axis, same_dtype, unbroadcast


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
