"""Wrapping an optimizer for fleet."""

from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.fleet import get_hybrid_communicate_group
from simamp.paddle.distributed.fleet.meta_optimizers import HybridParallelOptimizer
from simamp.paddle.distributed.parallel import get_world_size
from simamp.paddle.optimizer import Optimizer

__all__ = ["distributed_optimizer"]


def distributed_optimizer(
    optimizer: Optimizer, strategy: DistributedStrategy | None = None
) -> Optimizer | HybridParallelOptimizer:
    if get_world_size() == 1:
        return optimizer
    return HybridParallelOptimizer(optimizer, get_hybrid_communicate_group(), strategy)
