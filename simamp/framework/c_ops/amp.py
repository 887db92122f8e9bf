"""Loss scaling, and the search for NaNs and infinities."""

from collections.abc import Sequence

import numpy as np

from simamp.arithmetic.formats import FLOAT32, INT64
from simamp.framework import numerics
from simamp.framework.runtime import announce_loss_scale, is_static
from simamp.framework.tensor import Tensor, run
from simamp.ops.loss_scaling import CheckFiniteAndUnscale

__all__ = ["check_finite_and_unscale", "check_numerics"]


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
