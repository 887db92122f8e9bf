"""Names that model files import. simamp lacks tensor and pipeline parallelism."""

from simamp.framework.lacking import absent_class, absent_function

__all__ = [
    "ColumnParallelLinear", "LayerDesc", "PipelineLayer", "RowParallelLinear", "SharedLayerDesc",
    "VocabParallelEmbedding", "get_rng_state_tracker",
]  # fmt: skip

_HERE = "distributed.fleet.meta_parallel"
ColumnParallelLinear = absent_class(f"{_HERE}.ColumnParallelLinear")
LayerDesc = absent_class(f"{_HERE}.LayerDesc")
PipelineLayer = absent_class(f"{_HERE}.PipelineLayer")
RowParallelLinear = absent_class(f"{_HERE}.RowParallelLinear")
SharedLayerDesc = absent_class(f"{_HERE}.SharedLayerDesc")
VocabParallelEmbedding = absent_class(f"{_HERE}.VocabParallelEmbedding")
get_rng_state_tracker = absent_function(f"{_HERE}.get_rng_state_tracker")
