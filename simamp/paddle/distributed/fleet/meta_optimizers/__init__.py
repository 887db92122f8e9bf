"""Optimizers that wrap another."""

from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import (
    DygraphShardingOptimizer,
    HybridParallelOptimizer,
)

__all__ = ["HybridParallelOptimizer"]
