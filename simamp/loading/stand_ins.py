"""Borrowed names that model files import, and that therefore import even without a source."""

from collections.abc import Mapping

STAND_INS: Mapping[str, tuple[str, ...]] = {
    "paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer": (
        "DygraphShardingOptimizerV2",
    ),
    "paddle.distributed.fleet.meta_parallel": (
        "ColumnParallelLinear", "LayerDesc", "PipelineLayer", "RowParallelLinear",
        "SharedLayerDesc", "VocabParallelEmbedding", "get_rng_state_tracker",
    ),
    "paddle.distributed.fleet.utils": ("recompute",),
    "paddle.framework": ("LayerHelper",),
    "paddle.incubate.nn": (
        "FusedFeedForward", "FusedLinear", "FusedMultiHeadAttention",
        "FusedTransformerEncoderLayer",
    ),
}  # fmt: skip
