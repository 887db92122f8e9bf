"""A convolution's three passes, in the orders that cuDNN's kernels take."""

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from simamp.arithmetic.chains import dealt
from simamp.arithmetic.convolution import Sweeps, in_blocks, patches, portions, spread
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.arithmetic.fused_product import fused_product
from simamp.arithmetic.rounding import round_to_even_tf32
from simamp.arithmetic.sums import tree_sum
from simamp.device import Arithmetic
from simamp.device.convolutions import (
    Order,
    Problem,
    forward_order,
    input_gradient_order,
    weight_gradient_order,
)
from simamp.engine.op import Shape

# How many elements of patches to hold at a time.
_HELD = 1 << 23


@dataclass(frozen=True)
class Passes:
    """One convolution's sizes, and its passes on arrays laid out as Paddle's NCHW ones are."""

    on: Arithmetic
    groups: int
    #: The shapes of the input and the weight.
    images: Shape
    weight: Shape
    sweeps: Sweeps

    def forward(self, x: Array, weight: Array) -> Array:
        order = forward_order(self.on, self._problem)
        y = self._correlate(order, self.by_group(x), self.filters(weight), self.sweeps)
        return self.by_batch(y)

    def input_gradient(self, dy: Array, weight: Array) -> Array:
        order = input_gradient_order(self.on, self._problem)
        operands = self.by_group(dy), self.filters(weight), self.sweeps, self.images[2:]
        return self.by_batch(spread(partial(self._correlate, order), *operands, order.reverse))

    def weight_gradient(self, x: Array, dy: Array) -> Array:
        problem = self._problem
        order = weight_gradient_order(self.on, problem)
        met = patches(self.by_group(x), self.sweeps)
        dy = self.by_group(dy).reshape(self.groups, -1, problem.windows)
        parts = (
            met[:, part].reshape(self.groups, -1, problem.windows).swapaxes(1, 2)
            for part in portions(problem.channels, met[:, 0].size, _HELD)
        )
        sums = [self._product(order, dy, part) for part in parts]
        return np.concatenate(sums, 2).reshape(self.weight)

    def by_group(self, x: Array) -> Array:
        return x.swapaxes(0, 1).reshape(self.groups, -1, len(x), *x.shape[2:])

    def by_batch(self, x: Array) -> Array:
        return x.reshape(-1, *x.shape[2:]).swapaxes(0, 1)

    def filters(self, weight: Array) -> Array:
        return weight.reshape(self.groups, -1, *weight.shape[1:])

    @property
    def _problem(self) -> Problem:
        filters, channels, *kernel = self.weight
        windows = self.images[0] * math.prod(sweep.windows for sweep in self.sweeps)
        strided = any(sweep.stride > 1 for sweep in self.sweeps)
        return Problem(
            self.groups, channels, filters // self.groups, math.prod(kernel), windows, strided
        )

    def _correlate(self, order: Order, images: Array, filters: Array, sweeps: Sweeps) -> Array:
        if order.ties_to_even and self.on.dtype == FLOAT32:
            images, filters = round_to_even_tf32(images), round_to_even_tf32(filters)
        line_up = partial(in_blocks, axes=len(sweeps), block=order.block, multiple=order.multiple)
        lead, taps = filters.shape[:2], math.prod(filters.shape[3:])
        rows = line_up(filters.reshape(-1, *filters.shape[2:])).reshape(*lead, -1)
        depth, windows = rows.shape[2], [sweep.windows for sweep in sweeps]
        result = np.empty((*lead, images.shape[2], *windows), FLOAT32)
        for part in portions(images.shape[2], self.groups * depth * math.prod(windows), _HELD):
            columns = line_up(patches(images[:, :, part], sweeps)).reshape(self.groups, depth, -1)
            sums = self._product(order, rows, columns, taps)
            result[:, :, part] = sums.reshape(*lead, -1, *windows)
        return result

    def _product(self, order: Order, a: Array, b: Array, taps: int = 1) -> Array:
        match order.adds:
            case "unit":
                return self.on.product("conv", a, b)
            case "chain":
                return fused_product(a, b)
            case "taps":
                sums = (fused_product(a[..., tap::taps], b[:, tap::taps]) for tap in range(taps))
                return reduce(np.add, sums)
            case "lanes":
                a, b = dealt(a, 32), dealt(b.swapaxes(1, 2), 32)
                return tree_sum(fused_product(a.transpose(0, 3, 1, 2), b.swapaxes(1, 3)), (1,))
