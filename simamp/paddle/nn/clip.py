"""Gradient clipping."""

from collections.abc import Callable, Iterable

from simamp.arithmetic.formats import FLOAT32, FLOAT64, HALVES
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor, run
from simamp.ops.reductions import SquaredL2Norm
from simamp.paddle import tensor as T
from simamp.paddle.autograd import no_grad

__all__ = ["ClipGradByGlobalNorm", "ClipGradByValue", "GradientClipBase"]

Pairs = list[tuple[Tensor, Tensor]]


class GradientClipBase:
    def __call__(self, params_grads: Iterable[tuple[Tensor, Tensor | None]]) -> Pairs:
        pairs = [(p, g) for p, g in params_grads if g is not None]
        with no_grad():
            clip = self._clipper([g for p, g in pairs if _needs_clip(p)])
            return [(p, clip(g) if _needs_clip(p) else g) for p, g in pairs]

    def _clipper(self, gradients: list[Tensor]) -> Callable[[Tensor], Tensor]:
        """The function that clips each of these gradients."""
        raise NotImplementedError


def _needs_clip(parameter: Tensor) -> bool:
    return getattr(parameter, "need_clip", True)


class ClipGradByValue(GradientClipBase):
    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = float(max), float(-max if min is None else min)

    def _clipper(self, gradients: list[Tensor]) -> Callable[[Tensor], Tensor]:
        return lambda gradient: T.clip(gradient, self.min, self.max)


class ClipGradByGlobalNorm(GradientClipBase):
    """Squares are summed in each gradient's own dtype, so a float16 norm above 256 overflows."""

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm, self.group_name, self.auto_skip_clip = (
            float(clip_norm),
            group_name,
            auto_skip_clip,
        )

    def _clipper(self, gradients: list[Tensor]) -> Callable[[Tensor], Tensor]:
        if not gradients:
            return lambda gradient: gradient
        norm = T.sqrt(sum_of_squares(gradients))
        limit = T.full([1], self.clip_norm, norm.dtype)
        if not self.auto_skip_clip:
            return scaled_by(limit / T.maximum(norm, limit))
        return scaled_by(limit / norm) if norm > limit else lambda gradient: gradient


def sum_of_squares(gradients: list[Tensor]) -> Tensor:
    squares = [run(SquaredL2Norm(), gradient) for gradient in gradients]
    groups = [
        [q for q in squares if q._array.dtype in kinds] for kinds in (HALVES, {FLOAT32}, {FLOAT64})
    ]
    dtype = "float64" if groups[-1] else "float32"
    return T.sum(T.stack([T.sum(T.stack(group)).astype(dtype) for group in groups if group]))


def scaled_by(factor: Tensor) -> Callable[[Tensor], Tensor]:
    def scaled(gradient: Tensor) -> Tensor:
        rounded = factor.astype(gradient.dtype)
        if not gradient.ndim:
            return T.reshape(gradient * rounded, [])
        return gradient * rounded if is_static() else gradient.multiply_(rounded)

    return scaled
