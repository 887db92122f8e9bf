"""Wrapping a model for fleet."""

from simamp.paddle.distributed.fleet.fleet import get_hybrid_communicate_group, is_sharded
from simamp.paddle.distributed.parallel import DataParallel, Wrapper, get_world_size
from simamp.paddle.nn import Layer

__all__ = ["distributed_model"]


def distributed_model(model: Layer) -> Layer:
    if get_world_size() == 1:
        return model
    unused = get_hybrid_communicate_group().strategy.find_unused_parameters
    return Wrapper(model) if is_sharded() else DataParallel(model, find_unused_parameters=unused)
