"""How far values lie from each other, and from what exact arithmetic would give."""

import math
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array, quietly
from simamp.arithmetic.sums import tree_sum
from simamp.compare.exact import exact_results, wide
from simamp.engine.events import OpEvent
from simamp.ops.creation import Cast


def same_values(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.array_equal(wide(a), wide(b), equal_nan=True)


def is_finite(x: Array | None) -> bool:
    return x is None or x.dtype not in FLOATS or bool(np.isfinite(wide(x)).all())


@quietly
def relative_error(value: Array, reference: Array) -> float:
    """The norm of the difference over the larger norm. Infinite if only one of them is finite."""
    a, b = wide(value).ravel(), wide(reference).ravel()
    finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return math.inf
    a, b = a[finite], b[finite]
    size = max(_norm(a), _norm(b))
    return _norm(a - b) / size if size else 0.0


def _norm(x: Array) -> float:
    return math.sqrt(tree_sum(x * x, (0,)))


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
        max((relative_error(*pair) for pair in pairs), default=0.0),
        sum(int(np.count_nonzero(reference)) for _, reference in pairs),
        sum(
            int(np.count_nonzero((reference != 0) & (wide(output) == 0)))
            for output, reference in pairs
        ),
    )
