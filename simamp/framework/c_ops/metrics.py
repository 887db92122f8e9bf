"""Scores of a model's predictions."""

from simamp.framework.tensor import Tensor, run
from simamp.ops.metrics import Accuracy

__all__ = ["accuracy"]


def accuracy(x: Tensor, indices: Tensor, label: Tensor) -> tuple[Tensor, ...]:
    return tuple(run.outputs(Accuracy(), x, indices, label))
