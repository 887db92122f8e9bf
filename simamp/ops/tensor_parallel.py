"""The ops of layers that are split among ranks.

One that communicates takes, after its own inputs, the same inputs of all the ranks, stacked.
"""

from typing import NoReturn

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import INT64, Array
from simamp.arithmetic.rounding import convert
from simamp.device import Arithmetic
from simamp.engine.duals import Opaque
from simamp.engine.op import Arrays, Op, Saved, Shaped, Spec
from simamp.ops.collectives import AllReduce
from simamp.ops.shapes import has_rank, holds_floats, is_index, scatter_add_rounded, with_length


class Identity(Op):
    name = "c_identity"
    moves_data = True

    def infer(self, x: Shaped) -> Spec:
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x

    def reverse(self, x: Shaped) -> Op:
        return self


class SumOverRanks(Op):
    """Each rank goes on with the same sum, so its gradient is already whole."""

    name = "mp_allreduce_sum"
    differentiable = amp_inputs = 1

    def infer(self, x: Shaped, everyones: Shaped) -> Spec:
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, everyones: Array) -> Array:
        return AllReduce("sum").forward(on, *on.round(everyones))

    def reverse(self, x: Shaped) -> Op:
        return Identity()


class _OfOneRank(Op):
    rank: int
    ranks: int

    def width(self, x: Shaped) -> int:
        if not x.shape or not 0 <= self.rank < self.ranks:
            raise self.invalid(f"{list(x.shape)} has no part {self.rank} of {self.ranks}.")
        return x.shape[-1]


class Split(_OfOneRank):
    """This rank's columns."""

    name = "c_split"
    moves_data = True
    differentiable = 0

    def infer(self, x: Shaped) -> Spec:
        if self.width(x) % self.ranks:
            raise self.invalid(f"{x.shape[-1]} columns do not divide among {self.ranks} ranks.")
        return Spec((*x.shape[:-1], x.shape[-1] // self.ranks), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.split(x, self.ranks, -1)[self.rank]


class Concat(_OfOneRank):
    """All the ranks' columns."""

    name = "c_concat"
    moves_data = True
    differentiable = amp_inputs = 1

    def infer(self, x: Shaped, everyones: Shaped) -> Spec:
        return Spec(with_length(x.shape, len(x.shape) - 1, self.width(x) * self.ranks), x.dtype)

    def forward(self, on: Arithmetic, x: Array, everyones: Array) -> Array:
        return convert(np.concatenate(list(everyones), -1), x.dtype)

    def reverse(self, x: Shaped) -> Op:
        return Split(self.rank, self.ranks)


class Embedding(Op):
    """The table has the rows from `start` on. Other ids give zeros, for another rank to fill."""

    name = "c_embedding"
    moves_data = True
    differentiable = 1
    start: int
    #: Of the whole table; negative if it is not known.
    rows: int

    def infer(self, table: Shaped, ids: Shaped) -> Spec:
        is_index(self, ids)
        has_rank(self, table, 2)
        return Spec((*ids.shape, table.shape[1]), table.dtype)

    def forward(self, on: Arithmetic, table: Array, ids: Array) -> Array:
        if np.any(ids < 0) or (self.rows >= 0 and np.any(ids >= self.rows)):
            raise self.invalid(f"an id is outside the range [0, {self.rows}).")
        held, rows = self._held(ids, len(table))
        result = np.zeros((*ids.shape, table.shape[1]), table.dtype)
        result[held] = table[rows]
        return result

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        length, width = saved.shape()
        held, rows = self._held(saved.inputs[1], length)
        positions = rows[:, None] * width + np.arange(width)
        return scatter_add_rounded(on, length * width, positions, dy[held]).reshape(length, width)

    def _held(self, ids: Array, length: int) -> tuple[Array, Array]:
        held = (ids >= self.start) & (ids < self.start + length)
        return held, ids[held].astype(INT64) - self.start


class CrossEntropy(_OfOneRank):
    """The loss and this rank's softmax, where each rank has some classes' logits.

    Every step is a kernel or an all-reduce of its own, and so rounds to the logits' dtype.
    """

    name = "c_softmax_with_cross_entropy"
    differentiable = amp_inputs = 1
    ignore_index: int

    def infer(self, logits: Shaped, label: Shaped, *everyones: Shaped) -> tuple[Spec, Spec]:
        holds_floats(self, logits)
        is_index(self, label)
        self.width(logits)
        if label.shape != (*logits.shape[:-1], 1):
            raise self.invalid(f"labels {list(label.shape)} do not fit {list(logits.shape)}.")
        return Spec(label.shape, logits.dtype), Spec(logits.shape, logits.dtype)

    def forward(
        self, on: Arithmetic, logits: Array, label: Array, *everyones: Array
    ) -> tuple[Array, Array]:
        e, total, chosen = self.reduced(on, label, *everyones)
        loss = on.round(on.log(total)) - chosen
        return np.where(label == self.ignore_index, 0, loss), e / total

    def reduced(
        self, on: Arithmetic, label: Array, logits: Array, labels: Array
    ) -> tuple[Array, Array, Array]:
        """This rank's exponentials, the sum of all the ranks', and the label's shifted logit."""
        last, classes = logits.ndim - 1, logits.shape[-1] * self.ranks
        if np.any(((label < 0) | (label >= classes)) & (label != self.ignore_index)):
            raise self.invalid(f"a label is outside the range [0, {classes}).")
        logits = on.round(logits)
        shifted = on.round(logits - extrema.reduce_max(logits, (0, last), keepdims=True))
        e = on.round(on.exp(shifted))
        totals = [on.round(on.sum(part, (last - 1,), keepdims=True)) for part in e]
        chosen = [_at_labels(shifted[rank], labels[rank], rank) for rank in range(self.ranks)]
        add = AllReduce("sum").forward
        return e[self.rank], add(on, *totals), add(on, *chosen)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        softmax, label = saved.output(1), saved.inputs[1]
        is_label = np.arange(width := softmax.shape[-1]) + self.rank * width == label
        slope = np.where(is_label, on.round(softmax - 1), softmax)
        return np.where(label == self.ignore_index, 0, slope * dy)

    def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> NoReturn:
        raise Opaque  # It would need the other ranks' tangents.


def _at_labels(logits: Array, label: Array, rank: int) -> Array:
    """Zero where the label is another rank's."""
    width = logits.shape[-1]
    own = label.astype(INT64) - rank * width
    picked = np.take_along_axis(logits, np.clip(own, 0, width - 1), -1)
    return np.where((own >= 0) & (own < width), picked, 0)
