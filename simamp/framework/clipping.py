"""The parts of clipping by a global norm, which sharding puts together in a way of its own."""

from collections.abc import Callable, Sequence

from simamp.arithmetic.formats import FLOAT32, FLOAT64, HALVES
from simamp.framework.optimizing import Pairs
from simamp.framework.runtime import current_mode
from simamp.framework.tensor import Tensor, run
from simamp.ops.layout import Stack

#: A parameter may come without a gradient.
LoosePairs = Sequence[tuple[Tensor, Tensor | None]]


def _needs_clip(parameter: Tensor) -> bool:
    return getattr(parameter, "need_clip", True)


def gradients_to_clip(pairs: LoosePairs) -> list[Tensor]:
    return [g for p, g in pairs if g is not None and _needs_clip(p)]


def clipped(pairs: LoosePairs, clip: Callable[[Tensor], Tensor]) -> Pairs:
    return [(p, clip(g) if _needs_clip(p) else g) for p, g in pairs if g is not None]


def sum_by_dtype(squares: list[Tensor]) -> Tensor:
    """Those of each precision are added in it, and their totals in float32 or float64."""

    def total(terms: list[Tensor]) -> Tensor:
        return run(Stack(0), *terms).sum()

    groups = [
        [q for q in squares if q._array.dtype in kinds] for kinds in (HALVES, {FLOAT32}, {FLOAT64})
    ]
    dtype = "float64" if groups[-1] else "float32"
    return total([total(group).astype(dtype) for group in groups if group])


def scaled_by(factor: Tensor) -> Callable[[Tensor], Tensor]:
    def scaled(gradient: Tensor) -> Tensor:
        rounded = factor.astype(gradient.dtype)
        if not gradient.ndim:
            return (gradient * rounded).reshape([])
        return gradient.multiply_(rounded) if current_mode().clips_in_place else gradient * rounded

    return scaled
