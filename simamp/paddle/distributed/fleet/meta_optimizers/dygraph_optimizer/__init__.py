"""The optimizers of eager fleet training."""

from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer import (  # noqa: E501
    DygraphShardingOptimizer,
)
from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.hybrid_parallel_optimizer import (  # noqa: E501
    HybridParallelOptimizer,
)
