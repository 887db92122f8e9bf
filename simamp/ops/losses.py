"""Elementwise losses, and label smoothing."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Arrays, Op, Promotion, Saved, Shaped, Spec
from simamp.ops.activations import sigmoid
from simamp.ops.shapes import Elementwise, elementwise_tangent, same_dtype


class Loss(Op):
    differentiable = 1

    def infer(self, x: Shaped, label: Shaped, *weights: Shaped | None) -> Spec:
        same_dtype(self, x, label, *weights)
        if x.shape != label.shape:
            raise self.invalid(
                f"the input is {list(x.shape)}, but the label is {list(label.shape)}."
            )
        return Spec(x.shape, x.dtype)

    def tangent(self, on: Arithmetic, tangents: Arrays, saved: Saved) -> Array | None:
        return elementwise_tangent(self, on, tangents, saved)


class BinaryCrossEntropy(Loss):
    name = "bce_loss"

    def forward(self, on: Arithmetic, x: Array, label: Array) -> Array:
        if np.any((x < 0) | (x > 1)):
            raise self.invalid("the input must lie between 0 and 1.")
        hit, miss = (np.where(logs < -100, -100, logs) for logs in (on.log(x), on.log(1 - x)))
        return (label - 1) * miss - label * hit

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x = saved.x
        spread = (1 - x) * x
        return dy * (x - saved.input(1)) / np.where(spread < 1e-12, 1e-12, spread)


class SigmoidCrossEntropy(Loss):
    """The optional third input weighs each element's positive term."""

    name = "sigmoid_cross_entropy_with_logits"
    #: Divide by the number of labels that count.
    normalize: bool = False
    ignore_index: int = -100

    def forward(self, on: Arithmetic, x: Array, label: Array, weight: Array | None) -> Array:
        tail = on.log(1 + on.exp(-np.abs(x)))
        if weight is None:
            return self._counted(on, np.where(x > 0, x, 0) - x * label + tail, label)
        return self._counted(on, (1 - label) * x + weight * (tail + np.where(x < 0, -x, 0)), label)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        s, label = sigmoid(on, saved.x), saved.input(1)
        slope = s - label if saved.inputs[2] is None else (1 - label) + saved.input(2) * (s - 1)
        return self._counted(on, dy * slope, label)

    def _counted(self, on: Arithmetic, values: Array, label: Array) -> Array:
        counts = label != self.ignore_index
        values = np.where(counts, values, np.zeros_like(values))
        return values / on.constant(max(counts.sum(), 1)) if self.normalize else values


class HuberLoss(Loss):
    name = "huber_loss"
    differentiable = 2
    promotion = Promotion.FLOATS
    delta: float

    def forward(self, on: Arithmetic, x: Array, label: Array) -> Array:
        gap = np.abs(label - x)
        return np.where(gap <= self.delta, 0.5 * gap * gap, self.delta * (gap - 0.5 * self.delta))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        gap = saved.x - saved.input(1)
        dx = dy * np.where(np.abs(gap) <= self.delta, gap, self.delta * np.sign(gap))
        return dx, -dx


class LabelSmooth(Elementwise):
    name = "label_smooth"
    differentiable = 1
    epsilon: float

    def forward(self, on: Arithmetic, label: Array, prior: Array | None) -> Array:
        share = (
            self.epsilon / label.shape[-1] if prior is None else self.epsilon * prior.reshape(-1)
        )
        return (1 - self.epsilon) * label + share

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return (1 - self.epsilon) * dy


class KlDivergence(Loss):
    """Takes log-probabilities. As in Paddle, the target has no gradient."""

    name = "kldiv_loss"
    log_target: bool

    def forward(self, on: Arithmetic, x: Array, target: Array) -> Array:
        if self.log_target:
            return on.exp(target) * (target - x)
        return np.where(target <= 0, 0, target * (on.log(target) - x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        target = saved.input(1)
        if self.log_target:
            return -on.exp(target) * dy
        return np.where(target <= 0, 0, -target * dy)


class LogLoss(Loss):
    name = "log_loss"
    epsilon: float

    def forward(self, on: Arithmetic, x: Array, label: Array) -> Array:
        epsilon = on.constant(self.epsilon)
        return -(label * on.log(x + epsilon)) - (1 - label) * on.log(1 - x + epsilon)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x, label, epsilon = saved.x, saved.input(1), on.constant(self.epsilon)
        return dy * ((1 - label) / (1 - x + epsilon) - label / (x + epsilon))
