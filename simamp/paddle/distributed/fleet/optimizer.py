"""Wrapping an optimizer for fleet."""

from simamp.framework.fleet_state import keep_main_grads, stays_plain
from simamp.framework.handover import built_in_if
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.fleet import get_hybrid_communicate_group
from simamp.paddle.distributed.fleet.meta_optimizers import HybridParallelOptimizer
from simamp.paddle.distributed.parallel import get_world_size
from simamp.paddle.optimizer import Optimizer

__all__ = ["distributed_optimizer"]


def _is_plain(optimizer: Optimizer, strategy: DistributedStrategy | None = None) -> bool:
    asks_more = strategy is not None and not strategy._is_plain()
    parameters = getattr(optimizer, "_parameter_list", None)
    return stays_plain(unless=asks_more or keep_main_grads(parameters))


@built_in_if(_is_plain)
def distributed_optimizer(
    optimizer: Optimizer, strategy: DistributedStrategy | None = None
) -> Optimizer | HybridParallelOptimizer:
    if get_world_size() == 1:
        return optimizer
    return HybridParallelOptimizer(optimizer, get_hybrid_communicate_group(), strategy)
