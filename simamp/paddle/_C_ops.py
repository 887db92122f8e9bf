"""The ops as Paddle's own Python calls them. One line gathers each family of `framework.c_ops`."""

from typing import Any

from simamp.framework.c_ops.amp import *
from simamp.framework.c_ops.optimizers import *
from simamp.framework.runtime import runtime
from simamp.framework.tensor import Tensor
from simamp.paddle.autograd import PyLayer
from simamp.paddle.tensor.logic import bitwise_or as bitwise_or


class _Switch(PyLayer):
    """Sets the checker's flag on the way forward, and the opposite on the way back."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, flag: int) -> Tensor:
        ctx.flag = flag
        runtime().set_flag("FLAGS_check_nan_inf", flag)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        runtime().set_flag("FLAGS_check_nan_inf", not ctx.flag)
        return gradient


enable_check_model_nan_inf = disable_check_model_nan_inf = _Switch.apply
