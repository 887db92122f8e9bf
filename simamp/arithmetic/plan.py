"""The plan by which a library walks K in a matrix product, and how one is carried out.

K is cut into runs, a run is dealt to lanes, a lane is cut into spans, and a span is one chain of
steps. Most plans have one run, one lane and one span.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial, reduce
from typing import Any, Literal, Self, get_args

import numpy as np

from simamp.arithmetic.formats import Array, DType, canonical, quietly
from simamp.arithmetic.rounding import round_to

#: ``chain(a, b, c, step)`` is ``a @ b + c`` as one running float32 sum along K, `step` products
#: at a time. It broadcasts like np.matmul. A step of 1 is a fused multiply-add.
Chain = Callable[[Array, Array, Array | None, int], Array]

# How many partial sums to hold at a time.
_HELD = 1 << 20


@dataclass(frozen=True)
class Plan:
    """Written as its fields that differ from the default: ``step=16 chunk=256 partials=half``."""

    #: Products to a step of the matrix unit. 1 is no matrix unit, but fused multiply-adds.
    step: int = 1
    #: K is cut into runs of this length, each summed from zero. 0 leaves it whole.
    chunk: int = 0
    #: A run's first `length % tile` products go first, and steps start afresh after them.
    tile: int = 0
    #: `half` rounds each run to the tensor's dtype, and `serial` the total before each next run.
    partials: Literal["float32", "half", "serial"] = "float32"
    #: The bias joins the total, or the first run, or comes `after` the total has been rounded.
    bias: Literal["last", "first", "after"] = "last"
    #: A run is dealt to this many lanes, each with a sum of its own.
    lanes: int = 1
    #: How many products a lane is dealt at a time. 0 gives it its whole share at once.
    width: int = 0
    #: A lane sums this many of its products from zero, then adds them to its sum. 0 takes them all.
    span: int = 0
    #: Lanes join in groups of this many, which are folded in half again and again.
    fold: int = 1
    #: The groups are dealt to this many totals. Each adds its own in order, and so are they added.
    totals: int = 1
    #: The zero that a chain starts from. Only -0 keeps the sign of a lone product that is zero.
    start: Literal["+0", "-0"] = "+0"

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), field.default
            if choices := get_args(field.type):
                if value not in choices:
                    raise ValueError(f"{field.name} is {value}. Make it {' or '.join(choices)}")
            elif not isinstance(value, int) or value < least:  # type: ignore[operator]
                raise ValueError(f"{field.name} is {value}. Make it a whole number from {least} up")

    def __str__(self) -> str:
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        return " ".join(f"{name}={getattr(self, name)}" for name in changed or ["step"])

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`. Raises a ValueError that names what is wrong."""
        names = [field.name for field in fields(cls)]
        given: dict[str, Any] = {}
        for word in text.split():
            name, _, value = word.partition("=")
            if name not in names or name in given or not value:
                raise ValueError(f"cannot read '{word}'. Give NAME=VALUE once for any of {names}")
            given[name] = int(value) if value.isdecimal() else value
        return cls(**given)


def carry_out(
    plan: Plan, a: Array, b: Array, bias: Array | None, dtype: DType, chain: Chain
) -> Array:
    """``a @ b + bias`` for tensors of `dtype`, in float32 and before the one final rounding."""
    return join_runs(plan, sum_runs(plan, a, b, chain), bias, dtype)


def sum_runs(plan: Plan, a: Array, b: Array, chain: Chain) -> Iterator[Array]:
    """The sum of each run. `partials` and `bias` play no part in it."""
    return _pieces(partial(_run, plan, chain), a, b, plan.chunk, plan.lanes)


@quietly
def join_runs(plan: Plan, runs: Iterator[Array], bias: Array | None, dtype: DType) -> Array:
    total = next(runs)
    if bias is not None and plan.bias == "first":
        total, bias = total + bias, None
    if plan.partials == "half":
        total, runs = round_to(total, dtype), (round_to(run, dtype) for run in runs)
    for run in runs:
        total = (round_to(total, dtype) if plan.partials == "serial" else total) + run
    if bias is not None:
        total = (round_to(total, dtype) if plan.bias == "after" else total) + bias
    return canonical(total)


def _pieces(
    product: Callable[[Array, Array], Array], a: Array, b: Array, length: int, lanes: int = 1
) -> Iterator[Array]:
    """The product of each `length` of K. They are stacked, so that small ones take few calls."""
    depth = a.shape[-1]
    if not 0 < length < depth:
        yield product(a, b)
        return
    stride = length * max(1, _HELD // (_entries(a, b) * lanes))
    whole = depth - depth % length
    for start in range(0, whole, stride):
        stop = min(start + stride, whole)
        count = (stop - start) // length
        left = a[..., start:stop].reshape(*a.shape[:-1], count, length).swapaxes(-2, -3)
        right = b[..., start:stop, :].reshape(*b.shape[:-2], count, length, b.shape[-1])
        yield from np.moveaxis(product(left, right), -3, 0)
    if whole < depth:
        yield product(a[..., whole:], b[..., whole:, :])


@quietly
def _run(plan: Plan, chain: Chain, a: Array, b: Array) -> Array:
    depth = a.shape[-1]
    width = plan.width or -(-depth // plan.lanes)
    if plan.lanes == 1 or depth <= width:
        return _lane(plan, chain, a, b)
    lanes = min(plan.lanes, -(-depth // width))
    if _entries(a, b) * lanes > _HELD and a.shape[-2] > 1:
        return np.concatenate([_run(plan, chain, rows, b) for rows in np.array_split(a, 2, -2)], -2)
    left, right = _dealt(a, lanes, width), _dealt(b.swapaxes(-1, -2), lanes, width)
    sums = np.moveaxis(_lane(plan, chain, left, right.swapaxes(-1, -2)), -3, 0)
    groups = [_folded(sums[first : first + plan.fold]) for first in range(0, lanes, plan.fold)]
    totals = (groups[first :: plan.totals] for first in range(min(plan.totals, len(groups))))
    return reduce(np.add, (reduce(np.add, dealt) for dealt in totals))


def _entries(a: Array, b: Array) -> int:
    """About how many the result has, and at least one. K must not be 0."""
    return max(1, max(a.size * b.shape[-1], b.size * a.shape[-2]) // a.shape[-1])


def _dealt(x: Array, lanes: int, width: int) -> Array:
    """From (..., rows, K) to (..., lanes, rows, a lane's share). Zeros fill the last round."""
    *outer, depth = x.shape
    rounds = -(-depth // (lanes * width))
    if missing := rounds * lanes * width - depth:
        x = np.concatenate([x, np.zeros((*outer, missing), x.dtype)], -1)
    by_lane = np.moveaxis(x.reshape(*outer, rounds, lanes, width), -2, -4)
    return by_lane.reshape(*by_lane.shape[:-2], rounds * width)


def _folded(sums: Array) -> Array:
    """As if empty lanes made their number up to a power of two. Spoils `sums`."""
    while len(sums) > 1:
        half = 1 << ((len(sums) - 1).bit_length() - 1)
        sums[: len(sums) - half] += sums[half:]
        sums = sums[:half]
    total: Array = sums[0]
    return total


def _lane(plan: Plan, chain: Chain, a: Array, b: Array) -> Array:
    return reduce(np.add, _pieces(partial(_steps, plan, chain), a, b, plan.span))


def _steps(plan: Plan, chain: Chain, a: Array, b: Array) -> Array:
    head = a.shape[-1] % plan.tile if plan.tile else 0
    start = None if plan.start == "+0" else np.full((1, 1), -0.0, a.dtype)
    if head % plan.step == 0 or head == a.shape[-1]:
        return chain(a, b, start, plan.step)
    start = chain(a[..., :head], b[..., :head, :], start, plan.step)
    return chain(a[..., head:], b[..., head:, :], start, plan.step)
