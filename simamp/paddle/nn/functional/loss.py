"""Losses. Each takes its mean with the op that Paddle's does: the two round differently."""

from simamp.arithmetic.formats import FLOAT16, FLOAT32, FLOAT64
from simamp.framework.arguments import as_dtype
from simamp.framework.checks import expect
from simamp.framework.keyword_aliases import aliased
from simamp.framework.runtime import current_mode
from simamp.framework.tensor import Tensor, run
from simamp.ops import losses as ops
from simamp.ops.reductions import MeanAll
from simamp.ops.softmax import CrossEntropy
from simamp.paddle import tensor as T
from simamp.paddle.nn.functional.common import label_smooth
from simamp.paddle.nn.functional.input import one_hot

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "kl_div",
    "l1_loss", "mse_loss", "smooth_l1_loss", "softmax_with_cross_entropy",
]  # fmt: skip


def _reduced(loss: Tensor, reduction: str, *, mean_all: bool = True) -> Tensor:
    if reduction == "mean":
        return run(MeanAll(), loss) if mean_all else T.mean(loss)
    if reduction not in ("sum", "none"):
        raise ValueError(f"reduction should be 'sum', 'mean' or 'none', but received {reduction}.")
    return T.sum(loss) if reduction == "sum" else loss


def _weighted(loss: Tensor, weight: Tensor | None) -> Tensor:
    return loss if weight is None else loss * weight


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    return _reduced(T.square(input - label), reduction, mean_all=False)


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    return _reduced(T.abs(input - label), reduction)


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    loss = run(ops.HuberLoss(delta), input, label)
    return _reduced(loss if is_huber else loss / delta, reduction, mean_all=False)


def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    return _reduced(_weighted(run(ops.BinaryCrossEntropy(), input, label), weight), reduction)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    one = T.full([1], 1.0, logit.dtype)
    positive = None if pos_weight is None else label * (pos_weight - one) + one
    return _reduced(
        _weighted(run(ops.SigmoidCrossEntropy(), logit, label, positive), weight), reduction
    )


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Tensor | tuple[Tensor, Tensor]:
    label = T.unsqueeze(label, axis) if label.ndim < logits.ndim else label
    loss, softmax = run.outputs(CrossEntropy(axis, soft_label, True, ignore_index), logits, label)
    return (loss, softmax) if return_softmax else loss


@aliased
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    if ignore_index > 0 and soft_label:
        raise ValueError("ignore_index must keep its default when soft_label is True.")
    expect(
        weight is None or weight.shape[-1] == input.shape[axis],
        "input's class_dimension must equal to weight's class_dimension.",
        ValueError,
    )
    lacks_class_axis = label.ndim == input.ndim - 1
    if lacks_class_axis:
        label = T.unsqueeze(label, axis)
    if label_smoothing > 0:
        if lacks_class_axis:
            label = one_hot(T.squeeze(label, axis), input.shape[-1])
        label = label_smooth(label, epsilon=label_smoothing).astype(input.dtype)
        soft_label, lacks_class_axis = True, False

    classes = label
    # Eager mode works these out even when no weight needs them, so they show in op statistics.
    if not soft_label and (weight is not None or current_mode().always_masks_labels):
        classes = T.cast(label != ignore_index, label.dtype) * label
    loss = run(CrossEntropy(axis, soft_label, use_softmax, ignore_index), input, label)
    if weight is not None:
        if soft_label:
            weight = T.matmul(T.cast(label, weight.dtype), weight, transpose_y=True)
        else:
            counted = T.squeeze(T.cast(label != ignore_index, loss.dtype), axis)
            weight = T.gather_nd(weight, _class_axis_last(classes, axis)) * counted
        weight = T.reshape(weight, loss.shape)
        loss = T.cast(loss, weight.dtype) * weight

    if reduction == "mean" and (ignore_index >= 0 or weight is not None):
        return _mean_of_counted(loss, label, weight, ignore_index)
    if reduction == "none" and lacks_class_axis:
        return T.squeeze(loss, axis)
    return _reduced(loss, reduction, mean_all=current_mode().has_mean_all)


def _class_axis_last(label: Tensor, axis: int) -> Tensor:
    axis %= label.ndim
    others = [other for other in range(label.ndim) if other != axis]
    return label if axis == label.ndim - 1 else T.transpose(label, [*others, axis])


def _mean_of_counted(
    loss: Tensor, label: Tensor, weight: Tensor | None, ignore_index: int
) -> Tensor:
    """Divide by the weight of the rows that count, or by 1 if none does."""
    widened = ignore_index >= 0 and loss._array.dtype == FLOAT16
    total = T.sum(loss, dtype="float32" if widened else None)
    if ignore_index >= 0:
        counted = T.cast(label != ignore_index, total.dtype if weight is None else weight.dtype)
        weight = _weighted(counted, weight)
    count = T.sum(weight)
    mean = total / (count + T.equal(count, 0.0).astype(count.dtype))
    return T.cast(mean, loss.dtype) if widened else mean


def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    if {input._array.dtype, label._array.dtype} == {FLOAT32, FLOAT64}:
        input, label = as_dtype(input, FLOAT64), as_dtype(label, FLOAT64)
    loss = run(ops.KlDivergence(log_target), input, label)
    if reduction == "batchmean":
        return T.sum(loss) / input.shape[0] if input.ndim else loss
    return _reduced(loss, reduction, mean_all=False)
