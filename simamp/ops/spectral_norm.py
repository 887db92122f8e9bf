"""Spectral normalization."""

import math

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.scattering import has_shape
from simamp.ops.shapes import has_rank, same_dtype


class SpectralNorm(Op):
    """Divides a weight by its largest singular value, found by power iteration from `u` and `v`."""

    name = "spectral_norm"
    differentiable = 1
    #: The axis of the matrix's rows. The others together make its columns.
    axis: int
    iterations: int
    epsilon: float

    def infer(self, weight: Shaped, u: Shaped, v: Shaped) -> Spec:
        has_rank(self, weight, 2, 3, 4, 5)
        same_dtype(self, weight, u, v)
        if self.axis not in (0, 1) or self.iterations < 0:
            raise self.invalid("dim must be 0 or 1, and power_iters must not be negative.")
        columns = weight.shape[1 - self.axis] * math.prod(weight.shape[2:])
        has_shape(self, "u", u.shape[:1], (weight.shape[self.axis],))
        has_shape(self, "v", v.shape[:1], (columns,))
        return Spec(weight.shape, weight.dtype)

    def forward(self, on: Arithmetic, weight: Array, u: Array, v: Array) -> Array:
        return weight / self._singular(on, weight, u, v)[0]

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        """Paddle's formula, which is not the derivative: that has dy inside the sum."""
        sigma, u, v = self._singular(on, saved.x, saved.input(1), saved.input(2))
        outer = (u * v.T).reshape(dy.swapaxes(0, self.axis).shape).swapaxes(0, self.axis)
        return dy * (1 - outer * on.sum(saved.y.reshape(-1), (0,))) / sigma

    def _singular(self, on: Arithmetic, weight: Array, u: Array, v: Array) -> tuple[Array, ...]:
        """The value, and its two vectors as columns."""
        matrix = np.swapaxes(weight, 0, self.axis).reshape(u.size, v.size)
        u, v = u.reshape(-1, 1), v.reshape(-1, 1)
        for _ in range(self.iterations):
            v = self._unit(on, on.product("matmul", matrix.T, u))
            u = self._unit(on, on.product("matmul", matrix, v))
        return on.sum(u * on.product("matmul", matrix, v), (0, 1)), u, v

    def _unit(self, on: Arithmetic, x: Array) -> Array:
        return x / (on.sqrt(on.sum(x * x, (0, 1))) + on.constant(self.epsilon))
