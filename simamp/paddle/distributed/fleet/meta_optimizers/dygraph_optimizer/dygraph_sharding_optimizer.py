"""Paddle's import path for the sharding optimizers."""

from simamp.paddle.distributed.sharding_optimizer import (
    DygraphShardingOptimizer,
    DygraphShardingOptimizerV2,
)

__all__ = ["DygraphShardingOptimizer", "DygraphShardingOptimizerV2"]
