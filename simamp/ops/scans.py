"""Running sums, products, extremes and log-sums along one axis."""

import math
from typing import ClassVar

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import INT32, INT64, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.functions import Floating, as_floats
from simamp.ops.shapes import one_axis, scatter_add_rounded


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


def _carried_back(terms: Array, factors: Array) -> Array:
    """Each total is its term, plus its factor times the next total. It takes log n rounds."""
    totals, reach = terms.copy(), 1
    while reach < totals.shape[-1]:
        totals[..., :-reach] += factors * totals[..., reach:]
        factors, reach = factors[..., :-reach] * factors[..., reach:], 2 * reach
    return totals


class CumProd(Scan):
    """One running product, kept wide and rounded as it is stored."""

    name = "cumprod"
    identity = 1

    def scan(self, on: Arithmetic, x: Array) -> Array:
        return np.cumprod(x, -1, x.dtype)

    def scan_gradient(self, on: Arithmetic, dy: Array, x: Array) -> Array:
        """It does not divide, so zeros need no care."""
        return self.delayed(self.scan(on, x)) * _carried_back(dy, x[..., 1:])


class LogCumSumExp(Scan):
    """Each round joins an element with the one 1, 2, 4... places before it."""

    name = "logcumsumexp"
    identity = -np.inf

    def infer(self, x: Shaped) -> Spec:
        return super().infer(Floating().infer(x))

    def scan(self, on: Arithmetic, x: Array) -> Array:
        y, reach = as_floats(x).copy(), 1
        while reach < y.shape[-1]:
            a, b = y[..., reach:], y[..., :-reach]
            gap = np.where(a == b, 0, -np.abs(a - b))
            y[..., reach:], reach = extrema.maximum(a, b) + on.log1p(on.exp(gap)), 2 * reach
        return y

    def scan_gradient(self, on: Arithmetic, dy: Array, x: Array) -> Array:
        def share(part: Array, whole: Array) -> Array:
            return np.where(part == -np.inf, 0, on.exp(part - whole))

        y = self.scan(on, x)
        return share(x, y) * _carried_back(dy, share(y[..., :-1], y[..., 1:]))


class RunningExtreme(Op):
    """Gives the running extreme, and where it last occurred. A NaN outranks every number."""

    extreme: ClassVar[np.ufunc]
    axis: int
    index_dtype: DType

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        one_axis(self, self.axis, len(x.shape))
        if self.index_dtype not in (INT32, INT64):
            raise self.invalid(f"dtype must be int32 or int64, not {self.index_dtype}.")
        return Spec(x.shape, x.dtype), Spec(x.shape, self.index_dtype)

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array]:
        rows = np.atleast_1d(x).swapaxes(self.axis, -1)
        is_record = (rows == self.extreme.accumulate(rows, -1)) | np.isnan(rows)
        latest = np.maximum.accumulate(is_record * np.arange(rows.shape[-1]), -1)
        values = np.take_along_axis(rows, latest, -1)
        return (
            values.swapaxes(self.axis, -1).reshape(x.shape),
            latest.swapaxes(self.axis, -1).reshape(x.shape),
        )

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        latest = np.atleast_1d(saved.output(1))
        positions = np.take_along_axis(np.arange(dy.size).reshape(latest.shape), latest, self.axis)
        total = scatter_add_rounded(on, dy.size, positions, dy.reshape(latest.shape))
        return total.reshape(dy.shape)


class CumMax(RunningExtreme):
    name = "cummax"
    extreme = np.maximum


class CumMin(RunningExtreme):
    name = "cummin"
    extreme = np.minimum
