"""The few raw ops that Paddle's own `amp` package calls."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simamp.arithmetic.formats import FLOAT32, INT64
from simamp.framework import numerics
from simamp.framework.runtime import announce_loss_scale, is_static, runtime
from simamp.framework.tensor import Tensor, run
from simamp.ops.loss_scaling import CheckFiniteAndUnscale
from simamp.paddle.autograd import PyLayer
from simamp.paddle.tensor.math import bitwise_or as bitwise_or


def check_finite_and_unscale(
    gradients: Sequence[Tensor], scale: Tensor, outputs: Sequence[Tensor], found_inf: Tensor
) -> None:
    if not is_static():
        announce_loss_scale(float(scale))
    run.update(CheckFiniteAndUnscale(), (scale, *gradients), (found_inf, *outputs))


def check_numerics(
    tensor: Tensor,
    op_type: str,
    var_name: str,
    level: int,
    stack_height_limit: int,
    output_dir: str,
) -> tuple[Tensor, Tensor]:
    """Gives the counts of NaNs, infinities and zeros; and the maximum, minimum and mean."""
    found = numerics.check(tensor._array, tensor._place, op_type, var_name, level, output_dir)
    with np.errstate(over="ignore"):
        counts, values = np.array(found[:3], INT64), np.array(found[3:], FLOAT32)
    return Tensor._of(counts, tensor._place), Tensor._of(values, tensor._place)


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
