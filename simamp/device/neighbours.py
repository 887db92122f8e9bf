"""Listed shapes, and the plan that they suggest for one that is not listed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.arithmetic.plan import Plan
from simamp.device.gemm import Gemm, Layout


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
        return Plan.parse(self.plans[self.numbers[row]])

    def find(self, gemm: Gemm) -> int | None:
        rows = np.flatnonzero((gemm[1:] == self.sizes.T).all(1))
        return int(rows[0]) if rows.size and gemm.layout == self.layout else None

    def guess(self, gemm: Gemm) -> Plan | None:
        distance = np.abs(self._logs - _log(np.array(gemm[1:])[:, None])).sum(0)
        row = int(distance.argmin())
        plan = self.plan(row)
        if not 0 < plan.chunk < self.sizes[2, row]:
            return replace(plan, chunk=0)
        runs = -(-int(self.sizes[2, row]) // plan.chunk)
        return replace(plan, chunk=-(-gemm.k // runs))

    @cached_property
    def _logs(self) -> Array:
        return _log(self.sizes)


def _log(x: Array) -> Array:
    fraction, exponent = np.frexp(x)
    return 2 * fraction + exponent
