"""Activation functions. They round where Paddle's kernel works in the half type."""

import math

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.arithmetic.lanes import in_one_pass
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.shapes import Elementwise, same_dtype, unbroadcast
from simamp.ops.unary import unary

_K = math.sqrt(2 / math.pi)
_CUBIC = 0.044715


def sigmoid(on: Arithmetic, x: Array) -> Array:
    return 1 / (1 + on.exp(-x))


def _silu(on: Arithmetic, x: Array) -> Array:
    return x / (1 + on.exp(-x))


def _silu_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    s = sigmoid(on, x)
    return dy * s * (1 + x * (1 - s))


def _clamp(x: Array, low: float, high: float) -> Array:
    """NaN and -0.0 pass."""
    return np.where(x < low, low, np.where(x > high, high, x))


def _relu(x: Array) -> Array:
    return np.where(x < 0, 0, x)


def _relu_gradient(dy: Array, y: Array) -> Array:
    return np.where(y > 0, dy, 0)


def _hardswish(x: Array) -> Array:
    return _clamp(x + 3, 0, 6) * x / 6


def _hardswish_gradient(on: Arithmetic, dy: Array, saved: Saved) -> Array:
    x = saved.x
    return dy * np.where(x <= -3, 0, np.where(x < 3, x / 3 + 0.5, 1))


RELU = unary(
    "relu",
    lambda on, x: in_one_pass(_relu, x),
    lambda on, dy, s: in_one_pass(_relu_gradient, dy, s.y),
)
RELU6 = unary(
    "relu6", lambda on, x: _clamp(x, 0, 6), lambda on, dy, s: np.where((s.y > 0) & (s.y < 6), dy, 0)
)
SIGMOID = unary("sigmoid", sigmoid, lambda on, dy, s: on.round(dy * on.round(1 - s.y)) * s.y)
SILU = unary("silu", _silu, _silu_gradient)
SWISH = unary("swish", _silu, _silu_gradient)
HARDSWISH = unary(
    "hard_swish", lambda on, x: in_one_pass(_hardswish, x), _hardswish_gradient, phi="hardswish"
)


class HardSigmoid(Elementwise):
    name = "hard_sigmoid"
    phi_name = "hardsigmoid"
    slope: float
    offset: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        slope, offset = on.round(on.constant(self.slope)), on.round(on.constant(self.offset))
        return _clamp(on.round(x * slope) + offset, 0, 1)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        y = saved.y
        return np.where((y > 0) & (y < 1), dy * on.round(on.constant(self.slope)), 0)


class LeakyRelu(Elementwise):
    name = "leaky_relu"
    slope: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.where(x > 0, x, x * self.slope)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        passes = saved.x >= 0 if on.device.paddle.backend.leaky_relu_passes_zero else saved.x > 0
        return np.where(passes, dy, dy * self.slope)


class PRelu(Op):
    """A leaky relu whose slopes are the second input."""

    name = "prelu"
    #: There is one slope for "all", for each "channel", or for each "element" of a sample.
    mode: str = "all"
    channels_last: bool = False

    def infer(self, x: Shaped, slopes: Shaped) -> Spec:
        same_dtype(self, x, slopes)
        if math.prod(slopes.shape) != (needed := math.prod(self._layout(x.shape))):
            raise self.invalid(
                f"an input of shape {list(x.shape)} needs {needed} slopes in mode {self.mode!r}, "
                f"not {list(slopes.shape)}."
            )
        return Spec(x.shape, x.dtype)

    def forward(self, on: Arithmetic, x: Array, slopes: Array) -> Array:
        return np.where(x > 0, x, slopes.reshape(self._layout(x.shape)) * x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        x, layout = saved.x, self._layout(dy.shape)
        by_slope = unbroadcast(on, on.round(np.where(x > 0, 0, x * dy)), layout)
        dx = np.where(x > 0, dy, saved.input(1).reshape(layout) * dy)
        return dx, by_slope.reshape(saved.shape(1))

    def _layout(self, shape: Shape) -> Shape:
        """The shape in which the slopes broadcast over the input."""
        if self.mode == "all":
            return ()
        if self.mode == "element" and shape:
            return shape[1:]
        if self.mode == "channel" and len(shape) > 1:
            return shape[-1:] if self.channels_last else (shape[1], *[1] * len(shape[2:]))
        raise self.invalid(f"an input of shape {list(shape)} has no mode {self.mode!r}.")


class Elu(Elementwise):
    name = "elu"
    alpha: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * on.expm1(x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(saved.x > 0, dy, dy * (saved.y + self.alpha))


class Softplus(Elementwise):
    name = "softplus"
    beta: float
    threshold: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        scaled = x * self.beta
        return np.where(scaled > self.threshold, x, on.log1p(on.exp(scaled)) / self.beta)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        scaled = saved.x * self.beta
        return np.where(scaled > self.threshold, dy, dy / (1 + on.exp(-scaled)))


class Mish(Elementwise):
    """x * tanh(softplus(x))."""

    name = "mish"
    #: Above it, softplus(x) is taken to be x.
    threshold: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return x * self.gate(on, x)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x = saved.x
        gate, slope = self.gate(on, x), np.where(x > self.threshold, 1, sigmoid(on, x))
        return dy * (gate + x * (1 - gate * gate) * slope)

    def gate(self, on: Arithmetic, x: Array) -> Array:
        return on.tanh(np.where(x > self.threshold, x, on.log(1 + on.exp(x))))


class Gelu(Elementwise):
    name = "gelu"
    approximate: bool

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if not self.approximate:
            return x * 0.5 * (1 + on.erf(x * math.sqrt(0.5)))
        return 0.5 * x * (1 + self._tanh(on, x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x = saved.x
        if not self.approximate:
            density = on.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))
            return dy * (0.5 * (1 + on.erf(x * math.sqrt(0.5))) + x * density)
        t = self._tanh(on, x)
        return 0.5 * (1 + t + (1 - t * t) * (_K * x + 3 * _CUBIC * _K * (x * x * x))) * dy

    def _tanh(self, on: Arithmetic, x: Array) -> Array:
        return on.tanh(_K * (x + _CUBIC * (x * x * x)))


class Swiglu(Op):
    """silu(x) * y. Without y, the two are the halves of the last axis of x."""

    name = "swiglu"

    def infer(self, x: Shaped, y: Shaped | None) -> Spec:
        same_dtype(self, x, y)
        if y is not None and x.shape == y.shape:
            return Spec(x.shape, x.dtype)
        if y is not None or not x.shape or x.shape[-1] % 2:
            raise self.invalid("x and y need one shape, or x alone an even last dimension.")
        return Spec((*x.shape[:-1], x.shape[-1] // 2), x.dtype)

    def forward(self, on: Arithmetic, x: Array, y: Array | None) -> Array:
        gate, value = np.split(x, 2, -1) if y is None else (x, y)
        return gate * value / (1 + on.exp(-gate))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array | tuple[Array, Array]:
        joined = saved.inputs[1] is None
        gate, value = np.split(saved.x, 2, -1) if joined else (saved.x, saved.input(1))
        s = sigmoid(on, gate)
        grads = s * (1 + gate - gate * s) * value * dy, gate * s * dy
        return np.concatenate(grads, -1) if joined else grads
