"""How far values lie from each other, and from what exact arithmetic would give."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array, quietly
from simamp.arithmetic.operands import all_finite
from simamp.arithmetic.rounding import widen
from simamp.arithmetic.sums import tree_sum
from simamp.compare.exact import exact_results, wide
from simamp.engine.events import OpEvent
from simamp.ops.creation import Cast

Pairs = Sequence[tuple[Array, Array]]


def same_values(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.array_equal(wide(a), wide(b), equal_nan=True)


def is_finite(x: Array | None) -> bool:
    return x is None or x.dtype not in FLOATS or all_finite(widen(x))


@quietly
def relative_error(pairs: Iterable[tuple[Array, Array]]) -> float:
    """The norm of the difference over the larger norm, with each side's arrays taken as one.

    Infinite if an element is finite on one side only.
    """
    ours = theirs = apart = 0.0
    for value, reference in pairs:
        a, b = wide(value).ravel(), wide(reference).ravel()
        if not all_finite(a, b):
            finite = np.isfinite(a) & np.isfinite(b)
            if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
                return math.inf
            a, b = a[finite], b[finite]
        ours, theirs, apart = ours + _squares(a), theirs + _squares(b), apart + _squares(a - b)
    return math.sqrt(apart / max(ours, theirs)) if apart else 0.0


def _squares(x: Array) -> float:
    return float(tree_sum(x * x, (0,)))


def error_of(event: OpEvent, results: Pairs) -> float:
    """One figure for all the results of an op.

    A small result is never measured against its own size, because that may be nothing but noise:
    the batch mean of values that a norm has centred, or the gradient of a bias before a norm.
    """
    has_side_outputs = event.key.phase == "forward" and not event.op.fans_out
    main = results[:1] if has_side_outputs else results
    return relative_error(main) or (relative_error(results) if has_side_outputs else 0.0)


class Rounding(NamedTuple):
    """What one op did to its own inputs, apart from any error that they brought with them."""

    error: float = 0.0
    #: How many elements of its results should not be zero, and how many of those are.
    nonzero: int = 0
    lost: int = 0


@quietly
def rounding_of(event: OpEvent) -> Rounding:
    """Run the op again in float64, on the inputs that it had."""
    op, floats = event.op, [x for x in event.inputs if x is not None and x.dtype in FLOATS]
    if not floats or (op.moves_data and not isinstance(op, Cast)):
        return Rounding()
    pairs = exact_results(event)
    return Rounding(
        error_of(event, pairs),
        sum(int(np.count_nonzero(reference)) for _, reference in pairs),
        sum(
            int(np.count_nonzero((reference != 0) & (wide(output) == 0)))
            for output, reference in pairs
        ),
    )
