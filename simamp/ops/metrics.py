"""Scores of a model's predictions."""

import numpy as np

from simamp.arithmetic.formats import FLOAT32, INT32, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Shaped, Spec
from simamp.ops.shapes import has_rank, is_index


class Accuracy(Op):
    """Takes both results of top_k, and a column of labels.

    Gives the share of the rows that hold their label, how many those are, and how many rows.
    """

    name = "accuracy"
    differentiable = 0

    def infer(self, scores: Shaped, classes: Shaped, label: Shaped) -> tuple[Spec, ...]:
        has_rank(self, classes, 2)
        is_index(self, classes)
        is_index(self, label)
        if label.shape != (classes.shape[0], 1):
            raise self.invalid(
                f"the label has shape {list(label.shape)}, but must be [{classes.shape[0]}, 1]."
            )
        return Spec((), FLOAT32), Spec((), INT32), Spec((), INT32)

    def forward(
        self, on: Arithmetic, scores: Array, classes: Array, label: Array
    ) -> tuple[Array, ...]:
        if np.any(label < 0):
            raise self.invalid("a label is negative.")
        correct, total = np.count_nonzero((classes == label).any(1)), len(label)
        share = np.float32(correct) / np.float32(max(total, 1))
        return np.asarray(share), np.asarray(correct), np.asarray(total)
