"""Listed shapes, and the plan that they suggest for one that is not listed.

The nearest listed shapes vote, each for its own plan stretched to the new K. Distances are whole
numbers, so the outcome is the same on every machine.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from simamp.arithmetic.formats import INT64, Array
from simamp.arithmetic.plan import Plan
from simamp.device.gemm import Gemm, Layout

_VOTERS = 12
# The distance for twice the batch, m, k or n; for rows that differ in whether 8 or 2 divides their
# lengths; and for lying on the other side of each of `_LIMITS`. The large ones mean other kernels.
_WEIGHTS = np.array([2, 2, 4, 2, 100, 40, 100, 100, 100, 1, 1])[:, None]
_LIMITS = (("batch", 1), ("m", 1), ("n", 1), ("m", 16), ("n", 16))
# Distances count in such parts of a doubling.
_PARTS = 16
# cuBLAS's kernels for aligned rows cut K into blocks, and give a run this many of them at least.
_BLOCK, _FEWEST_BLOCKS = 64, 20

_parsed = cache(Plan.parse)


@dataclass(frozen=True)
class Shapes:
    """Of one type and layout."""

    inputs: str
    layout: Layout
    #: Batch, m, k and n, with a column for each shape.
    sizes: Array
    #: For each shape, an index into `plans`.
    numbers: Array
    plans: Sequence[str]
    #: Whether the plan is known to give the card's result.
    are_known: Array

    def plan(self, row: int) -> Plan:
        return _parsed(self.plans[self.numbers[row]])

    def find(self, gemm: Gemm) -> int | None:
        rows = np.flatnonzero((self.sizes == np.array(gemm[1:])[:, None]).all(0))
        return int(rows[0]) if rows.size and gemm.layout == self.layout else None

    def guess(self, gemm: Gemm) -> Plan:
        if self.inputs in ("float16", "bfloat16") and gemm.k <= 1024 and _is_aligned(gemm, 8):
            return Plan(step=16)
        place = _places(gemm.layout, np.array(gemm[1:])[:, None])
        distances = (np.abs(self._places - place) * _WEIGHTS).sum(0)
        votes: Counter[Plan] = Counter()
        for row in np.argsort(distances, kind="stable")[:_VOTERS]:
            plan = _stretched(self.plan(row), int(self.sizes[2, row]), gemm.k)
            votes[plan] += (1 << 60) // (int(distances[row]) + _PARTS) ** 2
        return votes.most_common(1)[0][0]

    @cached_property
    def _places(self) -> Array:
        return _places(self.layout, self.sizes)


def _places(layout: Layout, sizes: Array) -> Array:
    """The coordinates that `_WEIGHTS` weighs, with a column for each shape."""
    gemms = Gemm(layout, *sizes)
    fraction, exponent = np.frexp(sizes)
    logarithms = 2 * fraction + exponent  # Straight between powers of two, and so exact.
    kinds = [_is_aligned(gemms, 8), _is_aligned(gemms, 2)]
    kinds += [getattr(gemms, size) > limit for size, limit in _LIMITS]
    return (np.array([*logarithms, *kinds]) * _PARTS).astype(INT64)


def _is_aligned(gemm: Gemm, multiple: int) -> Array:
    aligned: Array = np.gcd.reduce(gemm.row_lengths) % multiple == 0
    return aligned


def _stretched(plan: Plan, listed: int, k: int) -> Plan:
    """For another K. What then has no effect is dropped, so that like plans pool their votes."""
    chunk = _chunk(plan, listed, k) if 0 < plan.chunk < listed else k
    if chunk >= k:
        bias = "last" if plan.bias == "first" else plan.bias
        plan, chunk = replace(plan, partials="float32", bias=bias), 0
    lengths = (chunk, k % chunk) if chunk else (k,)
    is_one_chain = plan.lanes == 1 and not plan.span
    if is_one_chain and all(n % plan.step == 0 or n <= plan.tile for n in lengths):
        plan = replace(plan, tile=0)
    return replace(plan, chunk=chunk)


def _chunk(plan: Plan, listed: int, k: int) -> int:
    """As many runs as for the `listed` K, with lengths as round as they were there."""
    runs = -(-listed // plan.chunk)
    units: tuple[int, ...]
    if plan.step == 1:
        units = (1,) if plan.span or plan.lanes > 1 else (32, 4, 1)
    elif plan.tile or plan.chunk < _BLOCK * _FEWEST_BLOCKS:
        units = (8, 1)
    else:
        units = (_BLOCK, 8, 1)
        most_there, most = (max(1, -(-n // _BLOCK) // _FEWEST_BLOCKS) for n in (listed, k))
        runs = most if runs == most_there else min(runs, most)
    unit = next(unit for unit in units if plan.chunk % unit == 0)
    return -(-k // (runs * unit)) * unit
