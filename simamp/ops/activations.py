"""Activation functions. `R` rounds where Paddle's kernel works in the half type."""

import math

import numpy as np

from simamp.arithmetic.elementary import erf, exp, expm1, log1p, tanh
from simamp.arithmetic.formats import FLOAT16, Array
from simamp.device import Arithmetic
from simamp.engine.op import Op, Saved, Shaped, Spec
from simamp.ops.shapes import Elementwise, same_dtype
from simamp.ops.unary import Rounding, unary

_K = math.sqrt(2 / math.pi)
_CUBIC = 0.044715


def sigmoid(x: Array) -> Array:
    return 1 / (1 + exp(-x))


def _silu(x: Array) -> Array:
    return x / (1 + exp(-x))


def _silu_gradient(R: Rounding, dy: Array, saved: Saved) -> Array:
    x = saved.x
    s = sigmoid(x)
    return dy * s * (1 + x * (1 - s))


def _clamp(x: Array, low: float, high: float) -> Array:
    """NaN and -0.0 pass."""
    return np.where(x < low, low, np.where(x > high, high, x))


def _hardswish_gradient(R: Rounding, dy: Array, saved: Saved) -> Array:
    x = saved.x
    return dy * np.where(x <= -3, 0, np.where(x < 3, x / 3 + 0.5, 1))


RELU = unary("relu", lambda x: np.where(x < 0, 0, x), lambda R, dy, s: np.where(s.y > 0, dy, 0))
RELU6 = unary(
    "relu6", lambda x: _clamp(x, 0, 6), lambda R, dy, s: np.where((s.y > 0) & (s.y < 6), dy, 0)
)
SIGMOID = unary("sigmoid", sigmoid, lambda R, dy, s: R(dy * R(1 - s.y)) * s.y)
SILU = unary("silu", _silu, _silu_gradient)
SWISH = unary("swish", _silu, _silu_gradient)
HARDSWISH = unary("hard_swish", lambda x: _clamp(x + 3, 0, 6) * x / 6, _hardswish_gradient)


class HardSigmoid(Elementwise):
    name = "hard_sigmoid"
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
        return np.where(saved.x > 0, dy, dy * self.slope)


class Elu(Elementwise):
    name = "elu"
    alpha: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * expm1(x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        return np.where(saved.x > 0, dy, dy * (saved.y + self.alpha))


class Softplus(Elementwise):
    name = "softplus"
    beta: float
    threshold: float

    def forward(self, on: Arithmetic, x: Array) -> Array:
        scaled = x * self.beta
        return np.where(scaled > self.threshold, x, log1p(exp(scaled)) / self.beta)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        scaled = saved.x * self.beta
        return np.where(scaled > self.threshold, dy, dy / (1 + exp(-scaled)))


class Gelu(Elementwise):
    name = "gelu"
    approximate: bool

    def forward(self, on: Arithmetic, x: Array) -> Array:
        if not self.approximate:
            return x * 0.5 * (1 + erf(x * math.sqrt(0.5)))
        return 0.5 * x * (1 + self._tanh(on, x))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x = saved.x
        if not self.approximate:
            density = exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))
            return dy * (0.5 * (1 + erf(x * math.sqrt(0.5))) + x * density)
        t = self._tanh(on, x)
        if self._is_vectorized(on, x):
            slope = (1 - t * t) * (0.79788456 + 0.1070322243 * x * x)
            return (0.5 * x * slope + 0.5 * (1 + t)) * dy
        return 0.5 * (1 + t + (1 - t * t) * (_K * x + 3 * _CUBIC * _K * (x * x * x))) * dy

    def _tanh(self, on: Arithmetic, x: Array) -> Array:
        if self._is_vectorized(on, x):
            return tanh(0.79788456 * x * (1 + _CUBIC * x * x))
        return tanh(_K * (x + _CUBIC * (x * x * x)))

    @staticmethod
    def _is_vectorized(on: Arithmetic, x: Array) -> bool:
        """Paddle has a second kernel for these, which groups the terms differently."""
        return on.dtype == FLOAT16 and x.size % 8 == 0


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
        return gate * value / (1 + exp(-gate))

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array | tuple[Array, Array]:
        joined = saved.inputs[1] is None
        gate, value = np.split(saved.x, 2, -1) if joined else (saved.x, saved.input(1))
        s = sigmoid(gate)
        grads = s * (1 + gate - gate * s) * value * dy, gate * s * dy
        return np.concatenate(grads, -1) if joined else grads
