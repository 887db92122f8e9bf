"""What all initializers share."""

import math

from simamp.framework.parameters import Parameter
from simamp.framework.tensor import Tensor
from simamp.paddle.nn.initializer.lazy_init import lazy_init_helper
from simamp.paddle.tensor.random import gaussian, uniform

__all__ = ["Initializer", "calculate_gain"]

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_LINEAR = ("sigmoid", "linear", "conv1d", "conv2d", "conv3d")


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        return math.sqrt(2 / (1 + slope * slope))
    if nonlinearity.replace("_transpose", "") in _LINEAR:
        return 1
    if nonlinearity not in _GAINS:
        raise ValueError(f"nonlinearity function {nonlinearity} is not supported now.")
    return _GAINS[nonlinearity]


class Initializer:
    def __call__(self, param: Tensor, block: object = None) -> Tensor | None:
        if isinstance(param, Parameter) and lazy_init_helper().state:
            param.set_init_func(self.forward)
            return None
        return self.forward(param, block)

    def forward(self, param: Tensor, block: object = None) -> Tensor | None:
        """Fills `param`, or in a program may give its values instead."""
        raise NotImplementedError

    def _check_block(self, block: object) -> object:
        from simamp.paddle.static import default_main_program  # Static mode is built on nn.

        return default_main_program().global_block() if block is None else block

    def _compute_fans(self, var: Tensor) -> tuple[int, int]:
        """A matrix is (in, out), but a convolution's weight is (out, in, ...)."""
        shape = list(var.shape)
        if len(shape) <= 2:
            return (shape[0], shape[-1]) if shape else (1, 1)
        return math.prod(shape[1:]), shape[0] * math.prod(shape[2:])


def fill_around_zero(var: Tensor, variance: float, is_uniform: bool, seed: int) -> None:
    if is_uniform:
        limit = math.sqrt(3 * variance)
        values = uniform(var.shape, var.dtype, -limit, limit, seed)
    else:
        values = gaussian(var.shape, 0.0, math.sqrt(variance), seed, var.dtype)
    var._write(values._array)
