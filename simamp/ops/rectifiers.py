"""The rarer activations. They round where Paddle's kernel works in the half type."""

import numpy as np

from simamp.arithmetic import extrema
from simamp.arithmetic.formats import Array
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.functions import Floating, as_floats
from simamp.ops.shapes import has_rank, holds_floats, one_axis, with_length
from simamp.ops.softmax import Softmax
from simamp.ops.unary import unary


def _stored(on: Arithmetic, attribute: float) -> Array:
    return on.round(on.constant(attribute))


def _log_sigmoid(on: Arithmetic, x: Array) -> Array:
    shift = np.where(x > 0, 0, -x)
    return -shift - on.log(on.exp(-shift) + on.exp(-x - shift))


def _log_sigmoid_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    shift = np.where(x > 0, 0, -x)
    other = on.exp(-x - shift)
    return dy * (other / (on.exp(-shift) + other))


LOG_SIGMOID = unary("logsigmoid", _log_sigmoid, _log_sigmoid_gradient)
SOFTSIGN = unary(
    "softsign",
    lambda on, x: x / on.round(1 + np.abs(x)),
    lambda on, dy, s: dy / on.round(np.square(on.round(1 + np.abs(s.x)))),
)
TANH_SHRINK = unary(
    "tanh_shrink", lambda on, x: x - on.tanh(x), lambda on, dy, s: dy * on.tanh(s.x) * on.tanh(s.x)
)


class Activation(Op):
    def infer(self, x: Shaped) -> Spec:
        holds_floats(self, x)
        return Spec(x.shape, x.dtype)


class Celu(Activation):
    name = "celu"
    alpha: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        curve = self.alpha * (on.exp(x / self.alpha) - 1)
        return np.where(x > 0, x, 0) + np.where(curve > 0, 0, curve)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(saved.x > 0, dy, dy * on.exp(saved.x / self.alpha))


class Selu(Activation):
    name = "selu"
    scale: float
    alpha: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self.scale * np.where(x > 0, x, on.round(self.alpha * on.exp(x) - self.alpha))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return dy * np.where(saved.y > 0, self.scale, saved.y + self.alpha * self.scale)


class ScaledTanh(Floating):
    name = "stanh"
    inner: float
    outer: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return self.outer * on.tanh(self.inner * as_floats(x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return dy * self.inner * self.outer * (1 - np.square(on.tanh(self.inner * saved.x)))


class HardTanh(Activation):
    """NaN becomes the lower bound."""

    name = "brelu"
    phi_name = "hardtanh"
    low: float
    high: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        low, high = _stored(on, self.low), _stored(on, self.high)
        raised = np.where(x > low, x, low)
        return np.where(raised < high, raised, high)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(
            (saved.x > _stored(on, self.low)) & (saved.x < _stored(on, self.high)), dy, 0
        )


class HardShrink(Activation):
    name = "hard_shrink"
    phi_name = "hardshrink"
    threshold: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.where(np.abs(x) < _stored(on, self.threshold), 0, x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(np.abs(saved.x) < _stored(on, self.threshold), 0, dy)


class SoftShrink(Activation):
    name = "softshrink"
    threshold: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        threshold = _stored(on, self.threshold)
        return (x > threshold) * on.round(x - threshold) + (x < -threshold) * on.round(
            x + threshold
        )

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(np.abs(saved.x) <= _stored(on, self.threshold), 0, dy)


class ThresholdedRelu(Activation):
    name = "thresholded_relu"
    threshold: float
    otherwise: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.where(x > _stored(on, self.threshold), x, self.otherwise)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(saved.x > _stored(on, self.threshold), dy, 0)


class RandomRelu(Op):
    """A leaky relu that draws a slope for each element. Gives the result and the slopes."""

    name = "rrelu"
    #: None at inference, which takes the middle of the range.
    stream: Stream | None
    low: float
    high: float

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        if not 0 <= self.low <= self.high <= 1:
            raise self.invalid(f"[{self.low}, {self.high}] is not a range within [0, 1].")
        return Spec(x.shape, x.dtype), Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array]:
        share = 0.5 if self.stream is None else self.stream.uniform(x.shape)
        drawn = on.round(share * on.constant(self.high - self.low) + self.low)
        slopes = np.where(x < 0, drawn, 1)
        return slopes * x, slopes

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return dy * saved.output(1)


class Maxout(Op):
    """The largest of each run of `groups` channels. The first such gets the gradient."""

    name = "maxout"
    groups: int
    axis: int

    def infer(self, x: Shaped) -> Spec:
        has_rank(self, x, 4)
        axis = one_axis(self, self.axis, 4)
        if self.groups < 2 or x.shape[axis] % self.groups:
            raise self.invalid(
                f"groups ({self.groups}) must exceed 1 and divide the {x.shape[axis]} channels."
            )
        return Spec(with_length(x.shape, axis, x.shape[axis] // self.groups), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return extrema.reduce_max(self._grouped(x), (self.axis % 4 + 1,))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        chosen = _first_largest(self._grouped(saved.x), within := self.axis % 4 + 1)
        return np.where(chosen, np.expand_dims(dy, within), 0).reshape(saved.shape())

    def _grouped(self, x: Array) -> Array:
        runs = x.shape[self.axis] // self.groups
        return x.reshape(with_length(x.shape, self.axis % 4, runs, self.groups))


class GumbelSoftmax(Softmax):
    """As in Paddle, the gradient is softmax's at the result, whatever the temperature."""

    name = "gumbel_softmax"
    stream: Stream
    temperature: float
    #: Gives 1 for the largest, and 0 for the rest.
    hard: bool

    def infer(self, x: Shaped) -> Spec:
        if self.temperature <= 0:
            raise self.invalid(f"the temperature must be positive, not {self.temperature}.")
        return super().infer(x)

    def forward(self, on: Arithmetic, x: Array) -> Array:
        chance = self.stream.uniform(x.shape) * on.constant(1 - 1e-5) + on.constant(1e-5)
        noisy = on.round((x - on.log(-on.log(chance))) / self.temperature)
        soft = super().forward(on, noisy)
        return _first_largest(soft, self.axis) if self.hard and x.ndim else soft


def _first_largest(x: Array, axis: int) -> Array:
    mask = np.zeros(x.shape, bool)
    np.put_along_axis(mask, x.argmax(axis, keepdims=True), True, axis)
    return mask
