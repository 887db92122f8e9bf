"""The optimizer that `fleet.distributed_optimizer` gives."""

from simamp.framework.clipping import (
    LoosePairs,
    clipped,
    gradients_to_clip,
    scaled_by,
    sum_by_dtype,
)
from simamp.framework.fleet_state import is_plain
from simamp.framework.handover import built_in_if
from simamp.framework.optimizing import Pairs
from simamp.paddle import tensor as T
from simamp.paddle.autograd import no_grad
from simamp.paddle.distributed.communication import all_reduce
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import (  # noqa: E501
    AroundOptimizer,
    DygraphShardingOptimizer,
    is_plain_optimizer,
)
from simamp.paddle.nn.clip import ClipGradByGlobalNorm, _squared_l2_norm
from simamp.paddle.optimizer import Optimizer

__all__ = ["HybridParallelClipGrad", "HybridParallelOptimizer"]


@built_in_if(is_plain)
class HybridParallelClipGrad:
    """Clips by the norm over all the ranks' shards."""

    def __init__(self, clip: ClipGradByGlobalNorm, hcg: HybridCommunicateGroup) -> None:
        self._clip, self._hcg, self.clip_norm = clip, hcg, clip.clip_norm

    @no_grad()
    def __call__(self, params_grads: LoosePairs) -> Pairs:
        squares = [_squared_l2_norm(gradient) for gradient in gradients_to_clip(params_grads)]
        total = sum_by_dtype(squares).astype("float32") if squares else T.zeros([], "float32")
        all_reduce(total, group=Group())
        limit = T.full([], self.clip_norm, "float32")
        factor = limit / (T.maximum(T.sqrt(total), limit) + T.full([], 1e-6, "float32"))
        return clipped(params_grads, scaled_by(factor))

    _dygraph_clip = __call__


@built_in_if(is_plain_optimizer)
class HybridParallelOptimizer(AroundOptimizer):
    """Under sharding, gradients are reduced here, after the scaler has checked them."""

    def __init__(
        self,
        optimizer: Optimizer | DygraphShardingOptimizer,
        hcg: HybridCommunicateGroup,
        strategy: DistributedStrategy | None,
    ) -> None:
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
