"""Ops that write or accumulate values at positions.

A card's threads race where positions repeat. Here values arrive one at a time, in C order: the
last one assigned stays, and a half-precision total is rounded after each, as atomics round it.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from simamp.arithmetic.formats import FLOATS, INT64, Array
from simamp.device import Arithmetic
from simamp.engine.dimension import is_dynamic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.indexing import TENSOR, SetValue
from simamp.ops.shapes import has_rank, is_index, one_axis, same_dtype, unbroadcast, with_length

Combine = Callable[[Array, Array], Array]

_REDUCTIONS: dict[str, Combine] = {
    "assign": lambda held, new: new,
    "add": np.add,
    "mean": np.add,
    "mul": np.multiply,
    "multiply": np.multiply,
    "amax": lambda held, new: np.where(new > held, new, held),
    "amin": lambda held, new: np.where(new < held, new, held),
}


def _turns(rows: Array) -> Iterator[Array]:
    """Which entries name their row for the first time, which for the second, and so on."""
    order = np.argsort(rows, kind="stable")
    turn = np.flatnonzero(np.diff(rows[order], prepend=-1))
    ends = np.append(turn[1:], rows.size)
    while turn.size:
        yield order[turn]
        turn = turn + 1
        turn, ends = turn[turn < ends], ends[turn < ends]


def combined(
    on: Arithmetic, x: Array, rows: Array, values: Array, combine: Combine, *, fresh: bool = False
) -> Array:
    """`x` with `values[i]` combined into row `rows[i]`. `fresh` drops what such a row held."""
    result = np.array(x, order="C")
    for count, turn in enumerate(_turns(rows)):
        at, new = rows[turn], values[turn]
        result[at] = new if fresh and not count else on.round(combine(result[at], new))
    return result


def within(op: Op, index: Array, length: int) -> Array:
    """Check the indices, and count the negative ones from the front."""
    if np.any((index < -length) | (index >= length)):
        raise IndexError(
            f"(OutOfRange) {op.label}: an index is outside the range [{-length}, {length})."
        )
    return np.where(index < 0, index + length, index).astype(INT64)


def has_shape(op: Op, what: str, given: Shape, needed: Shape) -> None:
    if len(given) != len(needed) or any(
        a != b and not is_dynamic(a) and not is_dynamic(b)
        for a, b in zip(given, needed, strict=True)
    ):
        raise op.invalid(f"{what} must have shape {list(needed)}, not {list(given)}.")


def _flat_positions(op: Op, coordinates: list[Array], shape: Shape) -> Array:
    """The C-order positions in `shape` of the coordinates, which broadcast together."""
    positions = np.zeros((), INT64)
    for index, length in zip(coordinates, shape, strict=True):
        positions = positions * length + within(op, index, length)
    return np.asarray(positions)


def _padded(corner: Array, shape: Shape) -> Array:
    whole = np.zeros(shape, corner.dtype)
    whole[tuple(map(slice, corner.shape))] = corner
    return whole


class Scattering(Op):
    """Takes a tensor, the values to put into it, and then their positions."""

    differentiable = 2

    def infer(self, x: Shaped, values: Shaped, index: Shaped) -> Spec:
        same_dtype(self, x, values)
        is_index(self, index)
        self.check(x.shape, values.shape, index.shape)
        return Spec(x.shape, x.dtype)

    def check(self, x: Shape, values: Shape, index: Shape) -> None:
        raise NotImplementedError


class Scatter(Scattering):
    """Replaces whole rows: by the last update for each, or by the sum of its updates."""

    name = "scatter"
    overwrite: bool

    @property
    def is_linear(self) -> bool:
        return True

    def check(self, x: Shape, values: Shape, index: Shape) -> None:
        if not x or index[1:] not in ((), (1,)):
            raise self.invalid(f"an index of shape {list(index)} names no rows of {list(x)}.")
        if not index:
            has_shape(self, "updates", values, (*values[: len(values) == len(x)], *x[1:]))
            return
        has_shape(self, "updates", values, (*(values or index)[:1], *x[1:]))
        if not is_dynamic(index[0]) and not is_dynamic(values[0]) and index[0] > values[0]:
            raise self.invalid(f"there are {index[0]} indices, but only {values[0]} updates.")

    def forward(self, on: Arithmetic, x: Array, updates: Array, index: Array) -> Array:
        rows = within(self, index.reshape(-1), len(x))
        updates = updates if updates.ndim == x.ndim else updates[None]
        combine = _REDUCTIONS["assign" if self.overwrite else "add"]
        return combined(on, x, rows, updates, combine, fresh=True)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        """As in Paddle, an update that was overwritten has its row's gradient too."""
        rows, shape = saved.inputs[2].reshape(-1), saved.shape(1)
        dx = dy.copy()
        dx[rows] = 0
        return dx, _padded(dy[rows], shape) if len(shape) == dy.ndim else dy[rows].reshape(shape)


class ScatterNdAdd(Scattering):
    name = "scatter_nd_add"

    @property
    def is_linear(self) -> bool:
        return True

    def check(self, x: Shape, values: Shape, index: Shape) -> None:
        if not index or index[-1] > len(x):
            raise self.invalid("the last dimension of the index must not exceed the rank of x.")
        if values:
            has_shape(self, "updates", values, (*index[:-1], *x[index[-1] :]))

    def forward(self, on: Arithmetic, x: Array, updates: Array, index: Array) -> Array:
        table, rows = self._as_rows(x, index)
        updates = np.broadcast_to(updates, (*rows.shape, *table.shape[1:]))
        updates = updates.reshape(rows.size, *table.shape[1:])
        return combined(on, table, rows.reshape(-1), updates, np.add).reshape(x.shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        table, rows = self._as_rows(dy, saved.inputs[2])
        return dy, unbroadcast(on, table[rows], saved.shape(1))

    def _as_rows(self, x: Array, index: Array) -> tuple[Array, Array]:
        indexed, rest = x.shape[: index.shape[-1]], x.shape[index.shape[-1] :]
        rows = _flat_positions(self, list(np.moveaxis(index, -1, 0)), indexed)
        return x.reshape(math.prod(indexed), *rest), np.broadcast_to(rows, index.shape[:-1])


class IndexAdd(Scattering):
    name = "index_add"
    axis: int

    @property
    def is_linear(self) -> bool:
        return True

    def check(self, x: Shape, values: Shape, index: Shape) -> None:
        if len(index) != 1:
            raise self.invalid(f"the index has shape {list(index)}, but must be 1-D.")
        needed = with_length(x, one_axis(self, self.axis, len(x)), *index)
        has_shape(self, "the value", values, needed)

    def forward(self, on: Arithmetic, x: Array, values: Array, index: Array) -> Array:
        x, values = np.moveaxis(x, self.axis, 0), np.moveaxis(values, self.axis, 0)
        total = combined(on, x, within(self, index, len(x)), values, np.add)
        return np.moveaxis(total, 0, self.axis)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        return dy, np.take(dy, saved.inputs[2], self.axis)


class IndexAccumulate(Op):
    """Adds a value where one index tensor for each leading axis points."""

    name = "index_put"
    differentiable = 2

    @property
    def is_linear(self) -> bool:
        return True

    def infer(self, x: Shaped, value: Shaped, *indices: Shaped) -> Spec:
        return SetValue((TENSOR,) * len(indices)).infer(x, value, *indices)

    def forward(self, on: Arithmetic, x: Array, value: Array, *indices: Array) -> Array:
        indexed, rest = x.shape[: len(indices)], x.shape[len(indices) :]
        rows = _flat_positions(self, list(indices), indexed)
        values = np.empty((*rows.shape, *rest), x.dtype)
        values[...] = value
        table = x.reshape(math.prod(indexed), *rest)
        total = combined(on, table, rows.reshape(-1), values.reshape(rows.size, *rest), np.add)
        return total.reshape(x.shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        taken, shape = np.asarray(dy[tuple(saved.inputs[2:])]), saved.shape(1)
        fitted = shape[max(len(shape) - taken.ndim, 0) :]
        return dy, unbroadcast(on, taken, fitted).reshape(shape)


class PutAlongAxis(Scattering):
    name = "put_along_axis"
    axis: int
    reduce: str
    #: What a position held takes part in its reduction.
    include_self: bool

    @property
    def is_linear(self) -> bool:
        return self.reduce in ("assign", "add")

    def infer(self, x: Shaped, values: Shaped, index: Shaped) -> Spec:
        has_rank(self, index, len(x.shape))
        has_rank(self, values, len(x.shape))
        return super().infer(x, values, index)

    def check(self, x: Shape, values: Shape, index: Shape) -> None:
        one_axis(self, self.axis, len(x))
        if self.reduce not in _REDUCTIONS:
            raise self.invalid(f"reduce is {self.reduce!r}, not one of {', '.join(_REDUCTIONS)}.")

    def forward(self, on: Arithmetic, x: Array, values: Array, index: Array) -> Array:
        at, values = self._entries(x.shape, values, index)
        combine = _REDUCTIONS[self.reduce]
        result = combined(on, x.reshape(-1), at, values, combine, fresh=not self.include_self)
        if self.reduce == "mean":
            terms = self._terms(at, result)
            result = result / terms if on.dtype in FLOATS else result // terms
        return result.reshape(x.shape)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        index = saved.inputs[2]
        at, values = self._entries(dy.shape, saved.input(1), index)
        x, y, dy = saved.x.reshape(-1), saved.y.reshape(-1), dy.reshape(-1)
        if self.reduce == "mean":
            dy = dy / self._terms(at, dy)
        held, put = dy[at], dy[at]
        if self.reduce == "assign":
            entries, last = np.arange(at.size), np.zeros(dy.size, INT64)
            np.maximum.at(last, at, entries)
            held, put = np.zeros_like(held), np.where(last[at] == entries, put, 0)
        elif self.reduce in ("mul", "multiply"):
            held, put = on.round(held * y[at]) / x[at], put * on.round(y[at] / values)
        elif self.reduce in ("amax", "amin"):  # Those that tie share the gradient.
            x_won, won = (x == y) & self.include_self, values == y[at]
            share = put / (np.bincount(at[won], minlength=y.size) + x_won)[at].astype(put.dtype)
            held, put = np.where(x_won[at], share, 0), np.where(won, share, 0)
        dx = dy.copy()
        dx[at] = held if self.include_self else 0
        return dx.reshape(saved.shape()), _padded(put.reshape(index.shape), saved.shape(1))

    def _entries(self, shape: Shape, values: Array, index: Array) -> tuple[Array, Array]:
        """Flat positions, and the value for each."""
        if any(n > most for n, most in zip(index.shape, values.shape, strict=True)):
            raise self.invalid(f"{list(values.shape)} values are too few for {list(index.shape)}.")
        grid: list[Array] = list(np.indices(index.shape, sparse=True))
        if grid:
            grid[self.axis] = index
        values = values[tuple(map(slice, index.shape))]
        return _flat_positions(self, grid, shape).reshape(-1), values.reshape(-1)

    def _terms(self, at: Array, like: Array) -> Array:
        """How many values each position's mean is of."""
        count = np.bincount(at, minlength=like.size) + self.include_self
        return np.maximum(count, 1).astype(like.dtype)
