"""The optimizer that `fleet.distributed_optimizer` gives."""

from collections.abc import Iterable
from typing import Any

from simamp.arithmetic.formats import FLOAT32, FLOAT64, HALVES
from simamp.framework.tensor import Tensor, run
from simamp.ops.reductions import SquaredL2Norm
from simamp.paddle import tensor as T
from simamp.paddle.autograd import no_grad
from simamp.paddle.distributed.communication import all_reduce
from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import (  # noqa: E501
    AroundOptimizer,
    DygraphShardingOptimizer,
)
from simamp.paddle.nn import ClipGradByGlobalNorm

__all__ = ["HybridParallelClipGrad", "HybridParallelOptimizer"]


class HybridParallelClipGrad:
    """Clips by the norm over all the ranks' shards."""

    def __init__(self, clip: ClipGradByGlobalNorm, hcg: Any) -> None:
        self._clip, self._hcg, self.clip_norm = clip, hcg, clip.clip_norm

    def __call__(
        self, params_grads: Iterable[tuple[Tensor, Tensor | None]]
    ) -> list[tuple[Tensor, Tensor]]:
        pairs = [(p, g) for p, g in params_grads if g is not None]
        with no_grad():
            squares = _sum_of_squares([g for p, g in pairs if _needs_clip(p)])
            all_reduce(squares)
            limit = T.full([], self.clip_norm, "float32")
            factor = limit / (T.maximum(T.sqrt(squares), limit) + T.full([], 1e-6, "float32"))
            return [(p, _scaled(g, factor) if _needs_clip(p) else g) for p, g in pairs]

    _dygraph_clip = __call__


def _needs_clip(parameter: Tensor) -> bool:
    return getattr(parameter, "need_clip", True)


def _sum_of_squares(gradients: list[Tensor]) -> Tensor:
    if not gradients:
        return T.zeros([], "float32")
    squares = [run(SquaredL2Norm(), gradient) for gradient in gradients]
    groups = [
        [q for q in squares if q._array.dtype in kinds] for kinds in (HALVES, {FLOAT32}, {FLOAT64})
    ]
    dtype = "float64" if groups[-1] else "float32"
    sums = [T.sum(T.stack(group)).astype(dtype) for group in groups if group]
    return T.sum(T.stack(sums)).astype("float32")


def _scaled(gradient: Tensor, factor: Tensor) -> Tensor:
    rounded = factor.astype(gradient.dtype)
    return gradient.multiply_(rounded) if gradient.ndim else T.reshape(gradient * rounded, [])


class HybridParallelOptimizer(AroundOptimizer):
    """Under sharding, gradients are reduced here, after the scaler has checked them."""

    def __init__(self, optimizer: Any, hcg: Any, strategy: Any) -> None:
        self._hcg, self._inner_opt = hcg, optimizer
        if hcg.get_sharding_parallel_world_size() > 1:
            if not isinstance(optimizer, DygraphShardingOptimizer):
                self._inner_opt = DygraphShardingOptimizer(optimizer, hcg)
            innermost = self._inner_opt._inner_opt
            if isinstance(innermost._grad_clip, ClipGradByGlobalNorm):
                innermost._grad_clip = HybridParallelClipGrad(innermost._grad_clip, hcg)

    def step(self) -> None:
        if isinstance(self._inner_opt, DygraphShardingOptimizer):
            self._inner_opt.reduce_gradients(self._parameter_list, self._hcg)
        self._inner_opt.step()
