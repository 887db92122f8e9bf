"""Wrapping a model for fleet."""

from simamp.framework.fleet_state import stays_plain
from simamp.framework.handover import built_in_if
from simamp.paddle.distributed.fleet.fleet import get_hybrid_communicate_group, is_sharded
from simamp.paddle.distributed.parallel import DataParallel, Wrapper, get_world_size
from simamp.paddle.nn import Layer

__all__ = ["distributed_model"]


def _is_plain(model: Layer) -> bool:
    is_pipeline = any(kind.__name__ == "PipelineLayer" for kind in type(model).__mro__)
    return stays_plain(unless=is_pipeline)


@built_in_if(_is_plain)
def distributed_model(model: Layer) -> Layer:
    if get_world_size() == 1:
        return model
    unused = get_hybrid_communicate_group().strategy.find_unused_parameters
    return Wrapper(model) if is_sharded() else DataParallel(model, find_unused_parameters=unused)
