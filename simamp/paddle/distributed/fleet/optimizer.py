"""Wrapping an optimizer for fleet."""

from typing import Any

from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.fleet import get_hybrid_communicate_group
from simamp.paddle.distributed.fleet.meta_optimizers import HybridParallelOptimizer
from simamp.paddle.distributed.parallel import get_world_size

__all__ = ["distributed_optimizer"]


def distributed_optimizer(optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
    if get_world_size() == 1:
        return optimizer
    return HybridParallelOptimizer(optimizer, get_hybrid_communicate_group(), strategy)
