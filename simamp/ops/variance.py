"""Variance and standard deviation, each as the one kernel that a CUDA build has for it."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved, Shape
from simamp.ops.reductions import Reduction
from simamp.ops.shapes import some_axes


class Variance(Reduction):
    """In two passes, where a card merges running moments. Both round only the result."""

    name = "var"
    #: What is taken off the count of the elements.
    correction: float = 1

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        deviation = x - self._mean(on, x)
        return on.sum(deviation * deviation, axes) / self._freedom(on, x.shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        """Paddle strings kernels together here, so each step rounds."""
        x = saved.x
        rate = on.round(on.constant(2) / self._freedom(on, x.shape) * dy)
        return self.spread(rate, x.shape) * on.round(x - on.round(self._mean(on, x)))

    def _mean(self, on: Arithmetic, x: Array) -> Array:
        total = on.sum(x, some_axes(self, self.axes, x.ndim))
        return self.spread(total / on.constant(self.count(x.shape)), x.shape)

    def _freedom(self, on: Arithmetic, shape: Shape) -> Array:
        return on.constant(max(self.count(shape) - self.correction, 0))


class StandardDeviation(Variance):
    name = "std"

    def reduce(self, on: Arithmetic, x: Array, axes: tuple[int, ...]) -> Array:
        return np.sqrt(super().reduce(on, x, axes))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        y = saved.y
        return super().backward(on, np.where(y == 0, 0, on.round(dy / on.round(2 * y))), saved)
