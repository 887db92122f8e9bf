"""Losses of a class among many."""

import numpy as np

from simamp.arithmetic.formats import INT64, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.scattering import combined, has_shape
from simamp.ops.shapes import has_rank, is_index, same_dtype


def _check_classes(op: Op, labels: Array, count: int) -> None:
    if np.any((labels < 0) | (labels >= count)):
        raise op.invalid(f"a label is outside the range [0, {count}).")


class NegativeLogLikelihood(Op):
    """Classes lie along axis 1. Gives the loss and, if it reduces, the labels' total weight."""

    name = "nll_loss"
    differentiable = 1
    ignore_index: int
    reduction: str

    @property
    def is_linear(self) -> bool:
        return True

    def infer(self, x: Shaped, labels: Shaped, weights: Shaped | None) -> tuple[Spec, Spec]:
        has_rank(self, x, 2, 4)
        same_dtype(self, x, weights)
        if labels.dtype != INT64:
            raise self.invalid(f"the labels must be int64, not {labels.dtype}.")
        shape = (x.shape[0], *x.shape[2:])
        is_column = len(x.shape) == 2 and labels.shape[1:] == (1,)
        has_shape(self, "the labels", labels.shape[:1] if is_column else labels.shape, shape)
        if weights is not None:
            has_shape(self, "the weights", weights.shape, x.shape[1:2])
        return Spec(shape if self.reduction == "none" else (), x.dtype), Spec((), x.dtype)

    def forward(
        self, on: Arithmetic, x: Array, labels: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        counts, labels, weight = self._targets(x, labels, weights)
        loss = np.where(counts, -np.take_along_axis(x, labels, 1) * weight, 0)[:, 0]
        if self.reduction == "none":
            return loss, on.constant(0)
        total, total_weight = (on.sum(part.reshape(-1), (0,)) for part in (loss, weight))
        is_mean = self.reduction == "mean" and total_weight != 0
        return total / total_weight if is_mean else total, total_weight

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x, weights = saved.x, None if saved.inputs[2] is None else saved.input(2)
        counts, labels, weight = self._targets(x, saved.inputs[1], weights)
        slope = -weight * (dy[:, None] if self.reduction == "none" else dy)
        if self.reduction == "mean":
            slope = slope / saved.output(1)
        dx = np.zeros_like(x)
        np.put_along_axis(dx, labels, np.where(counts, slope, 0), 1)
        return dx

    def _targets(self, x: Array, labels: Array, weights: Array | None) -> tuple[Array, ...]:
        """Which labels count, the labels, and their weights, each with a class axis of 1."""
        labels = labels.reshape(len(x), 1, *x.shape[2:])
        counts = labels != self.ignore_index
        labels = np.where(counts, labels, 0)
        _check_classes(self, labels, x.shape[1])
        weight = counts.astype(x.dtype) if weights is None else np.where(counts, weights[labels], 0)
        return counts, labels, weight


class MarginCrossEntropy(Op):
    """ArcFace's loss, on cosines. The label's own, cos(t), becomes cos(m1 * t + m2) - m3.

    Gives the loss and the probabilities. The kernel keeps each stage in the tensor's dtype.
    """

    name = "margin_cross_entropy"
    differentiable = 1
    margins: tuple[float, float, float]
    scale: float

    def infer(self, x: Shaped, labels: Shaped) -> tuple[Spec, Spec]:
        has_rank(self, x, 2)
        is_index(self, labels)
        has_shape(self, "the labels", (*labels.shape, 1)[:2], (x.shape[0], 1))
        return Spec((x.shape[0], 1), x.dtype), Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, labels: Array) -> tuple[Array, Array]:
        _check_classes(self, labels, x.shape[1])
        at = np.arange(len(x)), labels.reshape(-1)
        own = on.cos(self._angle(on, x[at])) if self._turns else x[at]
        x = x.copy()
        x[at] = on.round(own - on.constant(self.margins[2]))
        x = on.round(x * on.round(on.constant(self.scale)))
        x = on.round(x - x.max(1, keepdims=True))
        x = on.round(x - on.round(on.log(on.round(on.sum(on.exp(x), (1,), keepdims=True)))))
        return -x[at][:, None], on.exp(x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        at = np.arange(len(dy)), saved.inputs[1].reshape(-1)
        dx, own = saved.output(1).copy(), saved.x[at]
        dx[at] = on.round(dx[at] - 1)
        dx = on.round(dx * dy)
        if self._turns:
            slope = on.constant(self.margins[0]) * on.sin(self._angle(on, own))
            dx[at] = on.round(dx[at] * (slope / on.sqrt(1 - own * own)))
        return dx * on.round(on.constant(self.scale))

    @property
    def _turns(self) -> bool:
        return self.margins[:2] != (1, 0)

    def _angle(self, on: Arithmetic, cosine: Array) -> Array:
        return on.acos(cosine) * on.constant(self.margins[0]) + on.constant(self.margins[1])


class HierarchicalSigmoid(Op):
    """A binary choice at each node on the way to the label, in a complete tree unless one is given.

    Gives the loss and each choice's softplus. As in Paddle, a way that is shorter than the
    longest pays log 2 for each node that it lacks.
    """

    name = "hierarchical_sigmoid"
    phi_name = "hsigmoid_loss"
    differentiable = 3
    classes: int

    def infer(
        self, x: Shaped, weight: Shaped, bias: Shaped | None, labels: Shaped, *tree: Shaped
    ) -> tuple[Spec, Spec]:
        has_rank(self, x, 2)
        same_dtype(self, x, weight, bias)
        has_shape(self, "the weight", weight.shape, (weight.shape[0], x.shape[1]))
        for each in (labels, *tree):
            is_index(self, each)
            has_shape(self, "each input's batch", each.shape[:1], x.shape[:1])
        depth = tree[0].shape[1] if tree else (self.classes - 1).bit_length()
        return Spec((x.shape[0], 1), x.dtype), Spec((x.shape[0], depth), x.dtype)

    def forward(
        self, on: Arithmetic, x: Array, weight: Array, bias: Array | None, *way: Array
    ) -> tuple[Array, Array]:
        visited, nodes, turns = self._ways(len(weight), *way)
        logits = on.sum(weight[nodes] * x[:, None], (2,))
        if bias is not None:
            logits = logits + bias.reshape(-1)[nodes]
        logits = np.where(visited, np.clip(logits, -40, 40), 0)
        softplus = on.log(1 + on.exp(logits))
        return on.sum(softplus - np.where(turns, logits, 0), (1,), keepdims=True), softplus

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        x, weight = saved.x, saved.input(1)
        visited, nodes, turns = self._ways(len(weight), *saved.inputs[3:])
        slope = np.where(visited, (1 - on.exp(-saved.output(1)) - turns) * dy, 0)[..., None]
        # The bias is a weight on a feature that is always 1.
        terms = slope * np.pad(x, ((0, 0), (0, 1)), constant_values=1)[:, None]
        zeros = np.zeros((len(weight), terms.shape[2]), x.dtype)
        totals = combined(on, zeros, nodes[visited], terms[visited], np.add)
        of_bias = None if saved.inputs[2] is None else totals[:, -1].reshape(saved.shape(2))
        return on.sum(slope * weight[nodes], (1,)), totals[:, :-1], of_bias

    def _ways(self, node_count: int, labels: Array, *tree: Array) -> tuple[Array, Array, Array]:
        """For each sample and depth: whether its way goes that far, the node, and the turn."""
        if tree:
            nodes, turns = tree
        else:
            _check_classes(self, labels, self.classes)
            depths = np.arange((self.classes - 1).bit_length())
            ancestors = (labels.reshape(-1, 1) + self.classes) >> depths
            nodes, turns = (ancestors >> 1) - 1, ancestors & 1
        visited = np.logical_and.accumulate(nodes >= 0, 1)
        nodes = np.where(visited, nodes, 0)
        if np.any(nodes >= node_count):
            raise self.invalid(f"the tree has more nodes than the weight's {node_count} rows.")
        return visited, nodes, turns != 0
