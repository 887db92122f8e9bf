"""Shape rules and gradient helpers that several families share."""

import itertools
from collections.abc import Iterable

import numpy as np

from simamp.arithmetic.formats import FLOATS, HALVES, Array
from simamp.arithmetic.rounding import widen
from simamp.device import Arithmetic
from simamp.engine.dimension import is_dynamic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Arrays, Op, Saved, Shape, Shaped, Spec
from simamp.engine.registry import OPS


class Elementwise(Op):
    """The result is shaped and typed like the first input."""

    def infer(self, x: Shaped, *others: Shaped) -> Spec:
        return Spec(x.shape, x.dtype)

    def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array | None:
        return elementwise_tangent(self, on, tangents, saved)


def elementwise_tangent(op: Op, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array | None:
    """Where each element depends only on its own in the first input, the gradient serves."""
    if any(saved.wanted[1:]):
        return None
    rate = op.backward(on, tangents[0], saved)
    return rate[0] if isinstance(rate, tuple) else rate


class Plain(Op):
    """An op without attributes, whose class a function made. It is pickled by its name."""

    def __reduce__(self) -> tuple[object, ...]:
        return _plain_op, (self.name,)


def _plain_op(name: str) -> Op:
    return OPS[name].kind()


def broadcast(op: Op, first: Shape, *others: Shape) -> Shape:
    if all(shape == first for shape in others):
        return first
    result = []
    for sizes in itertools.zip_longest(*(shape[::-1] for shape in (first, *others)), fillvalue=1):
        fixed = {n for n in sizes if not is_dynamic(n)} - {1}
        if len(fixed) > 1:
            shapes = " and ".join(str(list(shape)) for shape in (first, *others))
            raise op.invalid(f"Broadcast dimension mismatch between shapes {shapes}.")
        result.append(fixed.pop() if fixed else next(filter(is_dynamic, sizes), 1))
    return tuple(result[::-1])


def differ(one: int, other: int) -> bool:
    """Whether two dimensions are known to differ."""
    return not (is_dynamic(one) or is_dynamic(other)) and one != other


def same_dtype(op: Op, first: Shaped, *others: Shaped | None) -> None:
    for other in others:
        if other is not None and other.dtype != first.dtype:
            raise op.invalid(
                f"the inputs are {first.dtype} and {other.dtype}. Cast them to one dtype."
            )


def has_rank(op: Op, x: Shaped, *ranks: int) -> None:
    if len(x.shape) not in ranks:
        expected = " or ".join(map(str, ranks))
        raise op.invalid(f"an input has shape {list(x.shape)}, but needs {expected} dimensions.")


def holds_floats(op: Op, x: Shaped) -> None:
    if x.dtype not in FLOATS:
        raise op.invalid(f"the input must hold floats, not {x.dtype}.")


def is_index(op: Op, index: Shaped) -> None:
    if index.dtype.kind not in "iu":
        raise op.invalid(f"indices must be int32 or int64, not {index.dtype}.")
    if index.dtype.itemsize < 4:
        paddle_rejects(op.invalid(f"indices must be int32 or int64, not {index.dtype}."))


def one_axis(op: Op, axis: int, rank: int) -> int:
    """Count `axis` from the front. A 0-D tensor answers to 0 and -1, as in Paddle."""
    limit = max(rank, 1)
    if not -limit <= axis < limit:
        raise op.invalid(f"axis {axis} is outside the range [{-limit}, {limit}).")
    return axis % limit


def some_axes(op: Op, axes: Iterable[int], rank: int) -> tuple[int, ...]:
    """Sorted and counted from the front. No axes means all of them."""
    chosen = tuple(sorted({one_axis(op, axis, rank) for axis in axes}))
    return chosen if chosen and rank else tuple(range(rank))


def with_length(shape: Shape, axis: int, *lengths: int) -> Shape:
    """`shape` with `lengths` where `axis` was."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def unbroadcast(on: Arithmetic, gradient: Array, shape: Shape) -> Array:
    """Sum a gradient, already rounded, back to the shape that was broadcast."""
    if gradient.shape == shape:
        return gradient
    extra = gradient.ndim - len(shape)
    axes = tuple(
        axis for axis, n in enumerate(gradient.shape) if axis < extra or shape[axis - extra] != n
    )
    return on.sum(gradient, axes).reshape(shape)


def scatter_add(size: int, positions: Array, values: Array) -> Array:
    """Add `values` at flat `positions` into zeros, one at a time in C order."""
    total = np.zeros(size, values.dtype)
    np.add.at(total, np.broadcast_to(positions, values.shape).reshape(-1), values.reshape(-1))
    return total


def scatter_add_rounded(on: Arithmetic, size: int, positions: Array, values: Array) -> Array:
    """Like `scatter_add`, but rounding after each addition, as atomic adds to a tensor do."""
    values = widen(np.asarray(values))
    if on.dtype not in HALVES or values.dtype not in FLOATS or not values.size:
        return scatter_add(size, positions, values)
    positions = np.broadcast_to(positions, values.shape).reshape(-1)
    order = np.argsort(positions, kind="stable")
    positions, values = positions[order], values.reshape(-1)[order]
    total = np.zeros(size, values.dtype)
    # Each round adds the next value of every position that has one left.
    turn = np.flatnonzero(np.diff(positions, prepend=-1))
    ends = np.append(turn[1:], positions.size)
    while turn.size:
        targets = positions[turn]
        total[targets] = on.round(total[targets] + values[turn])
        turn += 1
        turn, ends = turn[turn < ends], ends[turn < ends]
    return total
