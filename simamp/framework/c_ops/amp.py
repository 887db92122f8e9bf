"""Loss scaling, and the search for NaNs and infinities."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from simamp.arithmetic.formats import BOOL, FLOAT32, INT64
from simamp.framework import numerics, user_gradients
from simamp.framework.c_ops import legacy
from simamp.framework.runtime import runtime
from simamp.framework.tensor import Tensor, run
from simamp.ops.loss_scaling import UpdateLossScaling

__all__ = [
    "check_finite_and_unscale_",
    "check_numerics",
    "disable_check_model_nan_inf",
    "enable_check_model_nan_inf",
    "update_loss_scaling_",
]


def check_finite_and_unscale_(x: Sequence[Tensor], scale: Tensor) -> tuple[list[Tensor], Tensor]:
    found = Tensor._of(np.zeros(1, BOOL), scale._place)
    return legacy.check_finite_and_unscale(x, scale, x, found)


def update_loss_scaling_(
    x: Sequence[Tensor],
    found_infinite: Tensor,
    prev_loss_scaling: Tensor,
    in_good_steps: Tensor,
    in_bad_steps: Tensor,
    incr_every_n_steps: int,
    decr_every_n_nan_or_inf: int,
    incr_ratio: float,
    decr_ratio: float,
    stop_update: bool | Tensor = False,
) -> tuple[list[Tensor], Tensor, Tensor, Tensor]:
    op = UpdateLossScaling(
        incr_every_n_steps, decr_every_n_nan_or_inf, incr_ratio, decr_ratio, bool(stop_update)
    )
    state = prev_loss_scaling, in_good_steps, in_bad_steps
    run.update(op, (found_infinite, *state, *x), (*state, *x))
    return list(x), *state


def check_numerics(
    tensor: Tensor,
    op_type: str = "",
    var_name: str = "",
    level: int = 0,
    stack_height_limit: int = -1,
    output_dir: str = "",
) -> tuple[Tensor, Tensor]:
    """Gives the counts of NaNs, infinities and zeros; and the maximum, minimum and mean."""
    found = numerics.check(tensor._array, tensor._place, op_type, var_name, level, output_dir)
    with np.errstate(over="ignore"):
        counts, values = np.array(found[:3], INT64), np.array(found[3:], FLOAT32)
    return Tensor._of(counts, tensor._place), Tensor._of(values, tensor._place)


class _Switch:
    """Sets the checker's flag on the way forward, and the opposite on the way back."""

    @staticmethod
    def forward(context: SimpleNamespace, x: Tensor) -> Tensor:
        runtime().set_flag("FLAGS_check_nan_inf", context.flag)
        return x

    @staticmethod
    def backward(context: SimpleNamespace, gradient: Tensor) -> Tensor:
        runtime().set_flag("FLAGS_check_nan_inf", not context.flag)
        return gradient


def enable_check_model_nan_inf(x: Tensor, flag: int = 1) -> Tensor:
    context = SimpleNamespace(
        flag=flag, non_differentiable=(), not_inplace_tensors=(x,), materialize_grads=True
    )
    return user_gradients.apply(_Switch, context, (x,), {})


def disable_check_model_nan_inf(x: Tensor, flag: int = 0) -> Tensor:
    return enable_check_model_nan_inf(x, flag)
