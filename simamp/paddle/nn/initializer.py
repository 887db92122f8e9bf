"""Initializers. Each fills a parameter in place."""

import math
from typing import Any

from simamp.framework.dtypes import numpy_dtype
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor, run
from simamp.ops.creation import Fill, Full
from simamp.ops.random import TruncatedGaussian
from simamp.paddle.tensor.creation import to_tensor
from simamp.paddle.tensor.random import gaussian, stream, uniform

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_LINEAR = ("sigmoid", "linear", "conv1d", "conv2d", "conv3d")


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        return math.sqrt(2 / (1 + slope * slope))
    if nonlinearity.removesuffix("_transpose") in _LINEAR:
        return 1
    if nonlinearity not in _GAINS:
        raise ValueError(f"nonlinearity function {nonlinearity} is not supported now.")
    return _GAINS[nonlinearity]


class Initializer:
    def __call__(self, param: Tensor, block: Any = None) -> None:
        param._write(self.values(list(param.shape), param.dtype)._array)

    def values(self, shape: list[int], dtype: Any) -> Tensor:
        raise NotImplementedError


def _fans(shape: list[int]) -> tuple[int, int]:
    """A matrix is (in, out), but a convolution's weight is (out, in, ...)."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    return math.prod(shape[1:]), shape[0] * math.prod(shape[2:])


class Constant(Initializer):
    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def values(self, shape: list[int], dtype: Any) -> Tensor:
        return run((Full if is_static() else Fill)(tuple(shape), numpy_dtype(dtype), self._value))


class Assign(Initializer):
    def __init__(self, value: Any, name: str | None = None) -> None:
        self._value = value

    def values(self, shape: list[int], dtype: Any) -> Tensor:
        return to_tensor(self._value, dtype)


class Uniform(Initializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        assert high >= low, "high should greater or equal than low"
        self._low, self._high = low, high

    def values(self, shape: list[int], dtype: Any) -> Tensor:
        return uniform(shape, dtype, self._low, self._high)


class Normal(Initializer):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def values(self, shape: list[int], dtype: Any) -> Tensor:
        return gaussian(shape, self._mean, self._std, dtype=dtype)


class TruncatedNormal(Initializer):
    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        self._settings = mean, std, a, b

    def values(self, shape: list[int], dtype: Any) -> Tensor:
        return run(TruncatedGaussian(tuple(shape), numpy_dtype(dtype), stream(), *self._settings))


class _ByVariance(Initializer):
    """Draws around 0, with a variance that follows from the shape."""

    _is_uniform = False

    def variance(self, fan_in: int, fan_out: int) -> float:
        raise NotImplementedError

    def values(self, shape: list[int], dtype: Any) -> Tensor:
        variance = self.variance(*(max(fan, 1) for fan in _fans(shape)))
        if not self._is_uniform:
            return gaussian(shape, 0.0, math.sqrt(variance), dtype=dtype)
        return uniform(shape, dtype, -math.sqrt(3 * variance), math.sqrt(3 * variance))


class XavierNormal(_ByVariance):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def variance(self, fan_in: int, fan_out: int) -> float:
        return self._gain * self._gain * 2 / ((self._fan_in or fan_in) + (self._fan_out or fan_out))


class XavierUniform(XavierNormal):
    _is_uniform = True


class KaimingNormal(_ByVariance):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out"):
            raise ValueError(f"The mode must be 'fan_in' or 'fan_out', but received {mode}.")
        self._fan_in, self._mode = fan_in, mode
        self._gain = calculate_gain(nonlinearity, negative_slope)

    def variance(self, fan_in: int, fan_out: int) -> float:
        return (
            self._gain
            * self._gain
            / (self._fan_in or (fan_in if self._mode == "fan_in" else fan_out))
        )


class KaimingUniform(KaimingNormal):
    _is_uniform = True
