"""Order statistics and counts. Sorting is stable, and puts NaN last."""

import math
from typing import ClassVar

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import FLOAT32, FLOAT64, FLOATS, INT32, INT64, Array, DType
from simamp.device import Arithmetic
from simamp.engine.op import UNKNOWN, Op, Saved, Shape, Shaped, Spec
from simamp.ops.reductions import Reduction
from simamp.ops.shapes import has_rank, is_index, scatter_add, some_axes


class Selection(Op):
    """Picks one element along the axes. Gives it and its position."""

    #: Empty for all axes.
    axes: tuple[int, ...]
    keepdims: bool

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        if self.count(x.shape) == 0:
            raise self.invalid(f"there is nothing to choose from in shape {list(x.shape)}.")
        result = Reduction(self.axes, self.keepdims).infer(x)
        return result, Spec(result.shape, INT64)

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array]:
        rows, shape = self.rows(x), self.infer(x)[0].shape
        order = np.argsort(rows, 1, kind="stable")
        chosen = np.take_along_axis(order, self.rank(np.take_along_axis(rows, order, 1)), 1)
        return np.take_along_axis(rows, chosen, 1).reshape(shape), chosen.reshape(shape)

    def rank(self, ordered: Array) -> Array:
        """Which of each sorted row to pick, as a column."""
        raise NotImplementedError

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        is_chosen = np.arange(self.count(saved.shape())) == saved.output(1).reshape(-1, 1)
        return self.restored(np.where(is_chosen, dy.reshape(-1, 1), 0), saved.shape())

    def count(self, shape: Shape) -> int:
        return math.prod(shape[axis] for axis in some_axes(self, self.axes, len(shape)))

    def rows(self, x: Array) -> Array:
        """A row for each result."""
        return x.transpose(self._order(x.ndim)).reshape(-1, self.count(x.shape))

    def restored(self, rows: Array, shape: Shape) -> Array:
        order = self._order(len(shape))
        moved = rows.reshape([shape[axis] for axis in order])
        return moved.transpose([order.index(axis) for axis in range(len(shape))])

    def _order(self, rank: int) -> list[int]:
        axes = some_axes(self, self.axes, rank)
        return sorted(range(rank), key=lambda axis: axis in axes)


class KthValue(Selection):
    name = "kthvalue"
    #: 1 for the smallest.
    k: int

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        count = self.count(x.shape)
        if not 1 <= self.k <= count:
            raise self.invalid(f"k is {self.k}, but there are {count} elements.")
        return super().infer(x)

    def rank(self, ordered: Array) -> Array:
        return np.full((len(ordered), 1), self.k - 1)


class Mode(Selection):
    """The smallest of the most frequent values, where it last occurs."""

    name = "mode"

    def rank(self, ordered: Array) -> Array:
        ranks, starts_run = np.arange(ordered.shape[1]), ordered != np.roll(ordered, 1, 1)
        into_run = ranks - np.maximum.accumulate(starts_run * ranks, 1)
        return np.asarray(into_run.argmax(1, keepdims=True))


class Median(Selection):
    """The lower of the middle values, or the first NaN."""

    name = "median"
    skips_nan: ClassVar[bool] = False
    #: The mean of the two middle values instead, and both their positions.
    averages: bool

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        values, positions = super().infer(x)
        return values, Spec((*values.shape, 2), INT64) if self.averages else positions

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array]:
        rows, (values, positions) = self.rows(x), self.infer(x)
        numbers = np.count_nonzero(~np.isnan(rows), 1, keepdims=True)
        ranks = np.maximum(numbers - (np.array([1, 0]) if self.averages else 1), 0) // 2
        if not self.skips_nan:
            ranks = np.where(numbers < rows.shape[1], numbers, ranks)
        chosen = np.take_along_axis(np.argsort(rows, 1, kind="stable"), ranks, 1)
        middle = np.take_along_axis(rows, chosen, 1)
        low, high = middle[:, 0], middle[:, -1]
        mean = on.round(low + high) / 2 if x.dtype in FLOATS else (low + high) // 2
        if self.skips_nan:
            chosen = np.where(numbers == 0, -1, chosen)
        return np.where(low == high, low, mean).reshape(values.shape), chosen.reshape(
            positions.shape
        )

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        """Elements that equal an averaged median share its gradient. If none does, the two do."""
        if not self.averages:
            return super().backward(on, dy, saved)
        rows, y, chosen = self.rows(saved.x), saved.y.reshape(-1, 1), saved.output(1).reshape(-1, 2)
        equals = (rows == y) | (np.isnan(rows) & np.isnan(y))
        neighbours = (np.arange(rows.shape[1]) == chosen.T[..., None]).any(0)
        sharing = np.where(equals.any(1, keepdims=True), equals, neighbours)
        share = dy.reshape(-1, 1) / sharing.sum(1, keepdims=True).astype(dy.dtype)
        return self.restored(np.where(sharing, share, 0), saved.shape())


class NanMedian(Median):
    """Of the numbers. If there is none it is NaN, at position -1."""

    name = "nanmedian"
    skips_nan = True


class SearchSorted(Op):
    """Where each value belongs in its sorted row. As in Paddle, NaN and inf go to the end."""

    name = "searchsorted"
    differentiable = 0
    as_int32: bool
    #: After equal elements, and not before them.
    right: bool

    def infer(self, rows: Shaped, values: Shaped) -> Spec:
        if len(rows.shape) != 1 and (not rows.shape or rows.shape[:-1] != values.shape[:-1]):
            shapes = f"{list(rows.shape)} and {list(values.shape)}"
            raise self.invalid(f"the shapes {shapes} may differ only in their last dimension.")
        return Spec(values.shape, INT32 if self.as_int32 else INT64)

    def forward(self, on: Arithmetic, rows: Array, values: Array) -> Array:
        length, wanted = rows.shape[-1], values.reshape(-1) if rows.ndim == 1 else values
        passed = np.zeros(wanted.shape, INT64)
        for bit in reversed(range(length.bit_length())):
            further = np.minimum(passed + (1 << bit), length)
            last = np.take_along_axis(rows, further - 1, -1)
            passed = np.where(last <= wanted if self.right else last < wanted, further, passed)
        return np.where(wanted < np.inf, passed, length).reshape(values.shape)


class Histogram(Op):
    """Counts in bins of one width, or adds weights there. The last bin includes its upper edge."""

    name = "histogram"
    differentiable = 0
    bins: int
    #: If the two are equal, the input's own extremes stand in.
    low: float
    high: float
    density: bool

    def infer(self, x: Shaped, weights: Shaped | None) -> Spec:
        if self.bins < 1 or self.low > self.high:
            raise self.invalid(f"there cannot be {self.bins} bins from {self.low} to {self.high}.")
        if weights is not None and weights.shape != x.shape:
            raise self.invalid(
                f"the weights need shape {list(x.shape)}, not {list(weights.shape)}."
            )
        return Spec((self.bins,), FLOAT32 if self.density or weights is not None else INT64)

    def forward(self, on: Arithmetic, x: Array, weights: Array | None) -> Array:
        x = x.reshape(-1) if x.dtype in FLOATS else x.reshape(-1).astype(FLOAT64)
        low, high = self._edges(x)
        inside = (x >= low) & (x <= high)
        bins = np.minimum((x[inside] - low) * self.bins / (high - low), self.bins - 1).astype(INT64)
        if weights is None:
            totals = np.bincount(bins, minlength=self.bins)
        else:
            totals = scatter_add(self.bins, bins, weights.reshape(-1)[inside].astype(FLOAT32))
        if not self.density:
            return totals
        totals = totals.astype(FLOAT32)
        return totals / on.sum(totals, (0,), keepdims=True) / ((high - low) / self.bins)

    def _edges(self, x: Array) -> tuple[float, float]:
        low, high = self.low, self.high
        if low == high and x.size:
            low, high = float(extrema.reduce_min(x, (0,))), float(extrema.reduce_max(x, (0,)))
        if not abs(high - low) * self.bins <= float(np.finfo(x.dtype).max):
            raise self.invalid(f"the range [{low}, {high}] is not finite.")
        return (low - 1, high + 1) if low == high else (low, high)


class BinCount(Op):
    """How often each number from 0 occurs, or the total of its weights."""

    name = "bincount"
    differentiable = 0
    shape_depends_on_values = True
    min_length: int

    def infer(self, x: Shaped, weights: Shaped | None) -> Spec:
        is_index(self, x)
        has_rank(self, x, 1)
        if self.min_length < 0:
            raise self.invalid(f"minlength must not be negative, but is {self.min_length}.")
        if weights is None:
            return Spec((UNKNOWN,), INT64)
        if weights.shape != x.shape:
            raise self.invalid(
                f"the weights need shape {list(x.shape)}, not {list(weights.shape)}."
            )
        return Spec((UNKNOWN,), FLOAT32 if weights.dtype == FLOAT32 else FLOAT64)

    def kernel_dtype(self, x: Shaped, weights: Shaped | None) -> DType:
        return x.dtype if weights is None else weights.dtype

    def forward(self, on: Arithmetic, x: Array, weights: Array | None) -> Array:
        if (x < 0).any():
            raise self.invalid("the input must not hold negative numbers.")
        counts = np.bincount(x, minlength=self.min_length)
        if weights is None:
            return counts
        return scatter_add(
            len(counts), x, weights if on.dtype == FLOAT32 else weights.astype(FLOAT64)
        )
