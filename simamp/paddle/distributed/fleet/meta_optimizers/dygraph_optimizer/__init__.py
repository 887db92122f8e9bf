"""Paddle's import path for the sharding optimizers."""

from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import (  # noqa: E501
    DygraphShardingOptimizer,
)
from simamp.paddle.distributed.sharding_optimizer import HybridParallelOptimizer

__all__ = ["DygraphShardingOptimizer", "HybridParallelOptimizer"]
