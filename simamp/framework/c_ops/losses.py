"""Losses, before any reduction."""

from simamp.framework.lacking import lacks, refuse
from simamp.framework.tensor import Tensor, run
from simamp.ops import alignment, classification
from simamp.ops import losses as ops
from simamp.ops.softmax import CrossEntropy

__all__ = [
    "bce_loss", "cross_entropy_with_softmax", "edit_distance", "hsigmoid_loss", "huber_loss",
    "kldiv_loss", "label_smooth", "log_loss", "margin_cross_entropy", "nll_loss",
    "sigmoid_cross_entropy_with_logits", "warpctc", "warprnnt",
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
    return run(ops.SigmoidCrossEntropy(normalize, ignore_index), x, label, pos_weight)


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


def kldiv_loss(
    x: Tensor, label: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """Paddle's Python always reduces it with another op."""
    refuse("_C_ops.kldiv_loss", reduction=reduction != "none")
    return run(ops.KlDivergence(log_target), x, label)


def log_loss(input: Tensor, label: Tensor, epsilon: float) -> Tensor:
    return run(ops.LogLoss(epsilon), input, label)


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> tuple[Tensor, ...]:
    op = classification.NegativeLogLikelihood(ignore_index, reduction)
    return tuple(run.outputs(op, input, label, weight))


def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    return_softmax: bool = False,
    ring_id: int = 0,
    rank: int = 0,
    nranks: int = 1,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
) -> tuple[Tensor, Tensor]:
    if nranks > 1:
        lacks("margin_cross_entropy across ranks")
    op = classification.MarginCrossEntropy((margin1, margin2, margin3), scale)
    loss, probabilities = run.outputs(op, logits, label)
    return probabilities, loss


def hsigmoid_loss(
    x: Tensor,
    label: Tensor,
    w: Tensor,
    bias: Tensor | None,
    path: Tensor | None,
    code: Tensor | None,
    num_classes: int,
    is_sparse: bool,
    *unread: bool,
) -> tuple[Tensor, ...]:
    """The weight's gradient is always dense. Paddle's Python passes one argument too many."""
    tree = () if path is None or code is None else (path, code)
    return *run.outputs(
        classification.HierarchicalSigmoid(num_classes), x, w, bias, label, *tree
    ), w


def warpctc(
    logits: Tensor,
    label: Tensor,
    logits_length: Tensor | None,
    labels_length: Tensor | None,
    blank: int = 0,
    norm_by_times: bool = False,
) -> Tensor:
    if logits_length is None or labels_length is None:
        lacks("warpctc on sequences that carry their own lengths (LoD)")
    return run(alignment.Ctc(blank, norm_by_times), logits, label, logits_length, labels_length)


def warprnnt(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.0,
) -> Tensor:
    op = alignment.Transducer(blank, fastemit_lambda)
    return run(op, input, label, input_lengths, label_lengths)


def edit_distance(
    hyps: Tensor,
    refs: Tensor,
    hypslength: Tensor | None,
    refslength: Tensor | None,
    normalized: bool = False,
) -> tuple[Tensor, ...]:
    if hypslength is None or refslength is None:
        lacks("edit_distance on sequences that carry their own lengths (LoD)")
    op = alignment.EditDistance(normalized)
    return tuple(run.outputs(op, hyps, refs, hypslength, refslength))
