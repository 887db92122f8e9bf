"""Softmax, and the cross entropy that is fused with it."""

import math

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import BFLOAT16, FLOAT32, INT64, Array
from simamp.device import Arithmetic
from simamp.engine.duals import constant
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.shapes import one_axis, same_dtype, some_axes, with_length

#: Rows that Paddle hands to cuDNN or MIOpen. For longer ones it has a forward kernel of its own.
LIBRARY_ROWS = range(513, 100_000)


class AlongAxis(Op):
    axis: int

    def axes(self, x: Shaped) -> tuple[int, ...]:
        return some_axes(self, (self.axis,), len(x.shape))

    def total(self, on: Arithmetic, x: Array) -> Array:
        return on.sum(x, self.axes(x), keepdims=True)

    def shifted(self, x: Array) -> Array:
        return x - extrema.reduce_max(constant(x), self.axes(x), keepdims=True)

    def log_softmax(self, on: Arithmetic, x: Array) -> Array:
        shifted = self.shifted(x)
        return shifted - on.log(self.total(on, on.exp(shifted)))


class Normalizing(AlongAxis):
    """What softmax shares with its logarithm."""

    def infer(self, x: Shaped) -> Spec:
        self.axes(x)
        return Spec(x.shape, x.dtype)

    def check_rows(self, on: Arithmetic, x: Array, own_kernel_from: float = math.inf) -> None:
        """Fail where Paddle would hand bfloat16 to a library that does not take it."""
        if on.dtype != BFLOAT16 or on.device.paddle.backend.long_bfloat16_softmax or not x.ndim:
            return
        length, *inner = x.shape[self.axis :]
        if math.prod(inner) == 1 and LIBRARY_ROWS.start <= length < own_kernel_from:
            paddle_rejects(
                RuntimeError(
                    f"{self.label}: this device has no bfloat16 kernel for rows of {length}, "
                    f"which are longer than {LIBRARY_ROWS.start - 1}. Cast them to float32."
                )
            )


class Softmax(Normalizing):
    name = "softmax"

    def forward(self, on: Arithmetic, x: Array) -> Array:
        self.check_rows(on, x, LIBRARY_ROWS.stop)
        e = self.exponentials(on, x)
        return e / self.total(on, e)

    def exponentials(self, on: Arithmetic, x: Array) -> Array:
        if (limit := on.variants.softmax_limit) < np.inf:
            x = np.where(np.abs(x) > limit, np.sign(x) * limit, x)
        return on.exp(self.shifted(x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        self.check_rows(on, dy)
        y = saved.y
        return y * (dy - self.total(on, dy * y))


class LogSoftmax(Normalizing):
    name = "log_softmax"

    def forward(self, on: Arithmetic, x: Array) -> Array:
        self.check_rows(on, x, LIBRARY_ROWS.stop)
        return self.log_softmax(on, x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        self.check_rows(on, dy)
        return dy - on.exp(saved.y) * self.total(on, dy)


class CrossEntropy(AlongAxis):
    """Gives the loss, whose class axis has length 1, and the probabilities.

    The loss of bfloat16 logits is float32.
    """

    name = "softmax_with_cross_entropy"
    phi_name = "cross_entropy_with_softmax"
    differentiable = 1
    soft_labels: bool = False
    #: The input holds logits, and not yet probabilities.
    use_softmax: bool = True
    ignore_index: int = -100

    def infer(self, x: Shaped, label: Shaped) -> tuple[Spec, Spec]:
        loss = with_length(x.shape, one_axis(self, self.axis, len(x.shape)), 1)
        if self.soft_labels:
            same_dtype(self, x, label)
        if label.shape != (x.shape if self.soft_labels else loss):
            raise self.invalid(
                f"labels of shape {list(label.shape)} do not fit an input of shape {list(x.shape)}."
            )
        return Spec(loss, FLOAT32 if x.dtype == BFLOAT16 else x.dtype), Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, label: Array) -> tuple[Array, Array]:
        logs = self.log_softmax(on, x) if self.use_softmax else on.log(x)
        probabilities = on.exp(logs) if self.use_softmax else x
        if self.soft_labels:
            return -self.total(on, logs * label), probabilities
        return self.hard_loss(logs, label), probabilities

    def hard_loss(self, logs: Array, label: Array) -> Array:
        label = label.astype(INT64, copy=False)  # Hard labels may come in any dtype.
        ignored, classes = label == self.ignore_index, logs.shape[self.axis]
        if np.any(((label < 0) | (label >= classes)) & ~ignored):
            raise self.invalid(f"a label is outside [0, {classes}) and is not ignore_index.")
        picked = np.take_along_axis(logs, np.where(ignored, 0, label), self.axis)
        return np.where(ignored, 0, -picked)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        p, label = saved.output(1), saved.input(1)
        if self.soft_labels:
            return dy * on.round(p - label) if self.use_softmax else on.round(-label / p) * dy
        classes = np.arange(p.shape[self.axis]).reshape(
            with_length((1,) * p.ndim, *self.axes(p), -1)
        )
        label = label.astype(INT64, copy=False)
        hit = label == classes
        slope = np.where(hit, p - 1, p) if self.use_softmax else np.where(hit, -1 / p, 0)
        return np.where(label == self.ignore_index, 0, on.round(slope) * dy)
