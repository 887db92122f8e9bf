"""Gradient clipping."""

from typing import cast

from simamp.arithmetic.formats import HALVES
from simamp.framework.checks import expect
from simamp.framework.clipping import (
    LoosePairs,
    clipped,
    gradients_to_clip,
    scaled_by,
    sum_by_dtype,
)
from simamp.framework.optimizing import Pairs
from simamp.framework.runtime import current_machine, is_static
from simamp.framework.tensor import Tensor, run
from simamp.ops.norms import SquaredL2Norm
from simamp.paddle import tensor as T
from simamp.paddle.autograd import no_grad
from simamp.paddle.base.framework import in_pir_mode

__all__ = [
    "ClipGradBase",
    "ClipGradByGlobalNorm",
    "ClipGradByValue",
    "GradientClipBase",
    "GradientClipByGlobalNorm",
    "GradientClipByValue",
    "_clip_by_global_norm_using_mp_type",
    "_squared_l2_norm",
]


class _Squares:
    in_float32 = False


def _clip_by_global_norm_using_mp_type(*args: bool) -> bool:
    """Whether half-precision gradients were widened for their norm. An argument sets it."""
    squares = current_machine().state(_Squares)
    before = squares.in_float32
    (squares.in_float32,) = args or (before,)
    return before


def _squared_l2_norm(x: Tensor) -> Tensor:
    widens = x._array.dtype in HALVES and _clip_by_global_norm_using_mp_type()
    return run(SquaredL2Norm(), x.astype("float32") if widens else x)


class ClipGradBase:
    def __call__(self, params_grads: LoosePairs) -> Pairs:
        static_clip = self._pir_clip if in_pir_mode() else self._static_clip
        with no_grad():
            return (static_clip if is_static() else self._dygraph_clip)(list(params_grads))

    def _dygraph_clip(self, params_grads: LoosePairs) -> Pairs:
        raise NotImplementedError

    _pir_clip = _static_clip = _dygraph_clip


class ClipGradByValue(ClipGradBase):
    def __init__(self, max: float, min: float | None = None) -> None:
        expect(min is not None or max > 0, "Without a min, max must be positive.")
        self.max, self.min = float(max), float(-max if min is None else min)

    def __str__(self) -> str:
        return f"Clip Gradient By Value, min = {self.min:f}, max={self.max:f}"

    @no_grad()
    def _dygraph_clip(self, params_grads: LoosePairs) -> Pairs:
        return clipped(params_grads, lambda gradient: T.clip(gradient, self.min, self.max))

    _pir_clip = _static_clip = _dygraph_clip


class ClipGradByGlobalNorm(ClipGradBase):
    """Squares are summed in each gradient's own dtype, so a float16 norm above 256 overflows."""

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm, self.group_name = float(clip_norm), group_name
        self.auto_skip_clip = auto_skip_clip
        # Only Paddle's own parallel code looks at these.
        self._async_add_n, self.should_comm_on_shard_dim = None, False

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"

    @no_grad()
    def _dygraph_clip(self, params_grads: LoosePairs) -> Pairs:
        if gradients := gradients_to_clip(params_grads):
            norm = T.sqrt(sum_by_dtype([_squared_l2_norm(gradient) for gradient in gradients]))
            limit = T.full([1], self.clip_norm, norm.dtype)
            if not self.auto_skip_clip:
                return clipped(params_grads, scaled_by(limit / T.maximum(norm, limit)))
            if norm > limit:
                return clipped(params_grads, scaled_by(limit / norm))
            return clipped(params_grads, lambda gradient: gradient)
        return cast(Pairs, params_grads)  # Even those without a gradient, as in Paddle.

    _pir_clip = _static_clip = _dygraph_clip


GradientClipBase = ClipGradBase
GradientClipByValue = ClipGradByValue
GradientClipByGlobalNorm = ClipGradByGlobalNorm
