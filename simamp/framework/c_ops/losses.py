"""Losses, before any reduction."""

from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor, run
from simamp.ops import losses as ops
from simamp.ops.softmax import CrossEntropy

__all__ = [
    "bce_loss", "cross_entropy_with_softmax", "huber_loss", "label_smooth",
    "sigmoid_cross_entropy_with_logits",
]  # fmt: skip


def bce_loss(input: Tensor, label: Tensor) -> Tensor:
    return run(ops.BinaryCrossEntropy(), input, label)


def sigmoid_cross_entropy_with_logits(
    x: Tensor,
    label: Tensor,
    pos_weight: Tensor | None,
    normalize: bool = False,
    ignore_index: int = -100,
) -> Tensor:
    refuse(
        "_C_ops.sigmoid_cross_entropy_with_logits",
        normalize=normalize,
        ignore_index=ignore_index != -100,
    )
    return run(ops.SigmoidCrossEntropy(), x, label, pos_weight)


def huber_loss(input: Tensor, label: Tensor, delta: float) -> Tensor:
    return run(ops.HuberLoss(delta), input, label)


def label_smooth(label: Tensor, prior_dist: Tensor | None, epsilon: float = 0.0) -> Tensor:
    return run(ops.LabelSmooth(epsilon), label, prior_dist)


def cross_entropy_with_softmax(
    input: Tensor,
    label: Tensor,
    soft_label: bool = False,
    use_softmax: bool = True,
    numeric_stable_mode: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Tensor, Tensor]:
    """Gives the probabilities, then the loss. It is always the stable form."""
    op = CrossEntropy(axis, soft_label, use_softmax, ignore_index)
    loss, probabilities = run.outputs(op, input, label)
    return probabilities, loss
