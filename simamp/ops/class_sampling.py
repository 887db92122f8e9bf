"""Training a classifier of very many classes on a sample of them."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import UNKNOWN, Op, Shaped, Spec
from simamp.ops.shapes import has_rank, is_index


class ClassCenterSample(Op):
    """Gives each label's place in the sample, and the sample: the labels' classes, then others."""

    name = "class_center_sample"
    differentiable = 0
    shape_depends_on_values = True
    stream: Stream
    classes: int
    least: int

    def infer(self, labels: Shaped) -> tuple[Spec, Spec]:
        has_rank(self, labels, 1)
        is_index(self, labels)
        if not 0 < self.least <= self.classes:
            raise self.invalid(f"num_samples must be from 1 to {self.classes}, not {self.least}.")
        return Spec(labels.shape, labels.dtype), Spec((UNKNOWN,), labels.dtype)

    def forward(self, on: Arithmetic, labels: Array) -> tuple[Array, Array]:
        present, places = np.unique(labels, return_inverse=True)
        shuffled = self.stream.permutation(self.classes)
        others = shuffled[~np.isin(shuffled, present)][: max(self.least - len(present), 0)]
        return places, np.concatenate([present, others])
