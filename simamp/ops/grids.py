"""Coordinate grids."""

import math

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.shapes import has_rank, same_dtype, unbroadcast


def _along(axis: int, rank: int, length: int) -> Shape:
    return tuple(length if other == axis else 1 for other in range(rank))


class Meshgrid(Op):
    """Each vector, laid along its own axis and repeated along the others."""

    name = "meshgrid"
    fans_out = True
    exact_on_integers = True

    @property
    def kernel_name(self) -> str:
        """It was first composed of `expand`, and runs wherever that does."""
        return "expand_v2"

    def infer(self, *lines: Shaped) -> tuple[Spec, ...]:
        same_dtype(self, *lines)
        for line in lines:
            has_rank(self, line, 0, 1)
        grid = Spec(tuple(math.prod(line.shape) for line in lines), lines[0].dtype)
        return (grid,) * len(lines)

    def forward(self, on: Arithmetic, *lines: Array) -> tuple[Array, ...]:
        return tuple(np.meshgrid(*lines, indexing="ij"))

    def backward(self, on: Arithmetic, dy: tuple[Array, ...], saved: Saved) -> tuple[Array, ...]:
        return tuple(
            unbroadcast(on, g, _along(axis, g.ndim, g.shape[axis])).reshape(saved.shape(axis))
            for axis, g in enumerate(dy)
        )
