"""Top-p sampling."""

import numpy as np

from simamp.arithmetic.formats import INT64, Array, DType
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Op, Shaped, Spec
from simamp.ops.indexing import Sort
from simamp.ops.shapes import has_rank


class TopPSampling(Op):
    """Draws from the likeliest classes of each row, which together reach its mass.

    Gives the drawn probabilities and classes, and then the `k` likeliest of each.
    """

    name = "top_p_sampling"
    differentiable = 0
    stream: Stream
    k: int
    #: The class that passes the mass counts only for what was missing.
    truncates: bool

    def infer(self, x: Shaped, *per_row: Shaped | None) -> tuple[Spec, ...]:
        has_rank(self, x, 2)
        rows, classes = x.shape
        if any(y is not None and y.shape not in ((rows,), (rows, 1)) for y in per_row):
            raise self.invalid(f"ps, threshold and topp_seed each need {rows} values.")
        if not 0 <= self.k <= classes:
            raise self.invalid(f"k is {self.k}, but there are {classes} classes.")
        dtypes: tuple[DType, ...] = x.dtype, INT64
        return tuple(Spec((rows, n), dtype) for n in (1, self.k) for dtype in dtypes)

    def forward(
        self, on: Arithmetic, x: Array, mass: Array, least: Array | None, seeds: Array | None
    ) -> tuple[Array, ...]:
        chances, classes = Sort(1, descending=True).forward(on, x)
        totals, mass = np.cumsum(chances, 1), mass.reshape(-1, 1)
        last = _count(totals[:, :-1] < mass)
        if least is not None:
            last = np.minimum(last, _count(chances[:, 1:] >= least.reshape(-1, 1)))
        if not self.truncates:
            mass = np.take_along_axis(totals, last, 1)
        rank = np.minimum(_count(totals < self._draws(len(x), seeds) * mass), last)
        drawn = (np.take_along_axis(each, rank, 1) for each in (chances, classes))
        return *drawn, chances[:, : self.k], classes[:, : self.k]

    def _draws(self, rows: int, seeds: Array | None) -> Array:
        if seeds is None:
            return self.stream.uniform((rows, 1))
        return np.stack([Stream(int(seed), -1).uniform((1,)) for seed in seeds.flat])


def _count(mask: Array) -> Array:
    return np.asarray(mask.sum(1, keepdims=True))
