"""Unscaling gradients, and the static graphs' update of the loss scale."""

import numpy as np

from simamp.arithmetic.formats import BOOL, FLOAT32, Array, DType
from simamp.arithmetic.operands import all_finite
from simamp.device import Arithmetic
from simamp.engine.op import Checked, Op, Shaped, Spec


class CheckFiniteAndUnscale(Op):
    """Takes the scale and the gradients. Gives whether any overflowed, and the gradients."""

    name = "check_finite_and_unscale"
    c_ops_name = "check_finite_and_unscale_"
    counted = False
    counted_in_programs_as = FLOAT32
    checked = Checked.NEVER

    @property
    def pir_name(self) -> str:
        return f"{self.names.phi}_"

    def infer(self, scale: Shaped, *gradients: Shaped) -> tuple[Spec, ...]:
        return Spec((1,), BOOL), *(Spec(x.shape, x.dtype) for x in gradients)

    def kernel_dtype(self, scale: Shaped, *gradients: Shaped) -> DType:
        return (*gradients, scale)[0].dtype

    def forward(self, on: Arithmetic, scale: Array, *gradients: Array) -> tuple[Array, ...]:
        inverse = 1 / scale.reshape(())
        tests_input = on.variants.overflow_test == "before-unscale"
        found, results = False, []
        for gradient in gradients:
            unscaled = on.round(gradient * inverse)
            found = found or not all_finite(gradient if tests_input else unscaled)
            if found and on.variants.after_overflow != "continue":
                unscaled = gradient if on.variants.after_overflow == "stop" else gradient * 0
            results.append(unscaled)
        return np.array([found]), *results


class UpdateLossScaling(Op):
    """Takes the overflow flag, the scale, the good and bad step counts, and the gradients.

    Gives all but the flag anew. Unlike the eager scaler, it has a floor and a ceiling.
    """

    name = "update_loss_scaling_"
    counted_in_programs_as = FLOAT32
    grow_after: int
    shrink_after: int
    growth: float
    shrinkage: float
    #: Only zero the gradients: another call, for another dtype, has updated the scale.
    stop_update: bool = False

    def infer(self, found: Shaped, *state: Shaped) -> tuple[Spec, ...]:
        return tuple(Spec(x.shape, x.dtype) for x in state)

    def kernel_dtype(self, found: Shaped, scale: Shaped, *others: Shaped) -> DType:
        return (*others[2:], scale)[0].dtype

    def forward(
        self, on: Arithmetic, found: Array, scale: Array, good: Array, bad: Array, *gradients: Array
    ) -> tuple[Array, ...]:
        if found.any():
            gradients = tuple(map(np.zeros_like, gradients))
        if self.stop_update:
            return scale, good, bad, *gradients
        if found.any():
            good, bad = good * 0, bad + 1
            if bad == self.shrink_after:
                scale, bad = np.maximum(scale * self.shrinkage, 1), bad * 0
        else:
            good, bad = good + 1, bad * 0
            if good == self.grow_after:
                grown = scale * self.growth
                scale, good = np.where(np.isfinite(grown), grown, scale), good * 0
        return scale, good, bad, *gradients
