"""Names that model files import, so that they load even without Paddle's source."""

from simamp.framework.lacking import absent_class, absent_function, unless_borrowed

__all__ = [
    "ColumnParallelLinear", "LayerDesc", "PipelineLayer", "RowParallelLinear", "SharedLayerDesc",
    "VocabParallelEmbedding", "get_rng_state_tracker",
]  # fmt: skip

_HERE = "distributed.fleet.meta_parallel"
ColumnParallelLinear = unless_borrowed(absent_class(f"{_HERE}.ColumnParallelLinear"))
LayerDesc = unless_borrowed(absent_class(f"{_HERE}.LayerDesc"))
PipelineLayer = unless_borrowed(absent_class(f"{_HERE}.PipelineLayer"))
RowParallelLinear = unless_borrowed(absent_class(f"{_HERE}.RowParallelLinear"))
SharedLayerDesc = unless_borrowed(absent_class(f"{_HERE}.SharedLayerDesc"))
VocabParallelEmbedding = unless_borrowed(absent_class(f"{_HERE}.VocabParallelEmbedding"))
get_rng_state_tracker = unless_borrowed(absent_function(f"{_HERE}.get_rng_state_tracker"))
