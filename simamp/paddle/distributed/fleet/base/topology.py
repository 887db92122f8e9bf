"""Which ranks hold copies, and which hold shards."""

from copy import deepcopy
from typing import Any

from simamp.framework.fleet_state import fleet_state
from simamp.framework.handover import built_in_if
from simamp.framework.lacking import lacks
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.parallel import (
    get_rank,
    get_world_size,
)

__all__ = ["HybridCommunicateGroup"]


def __getattr__(name: str) -> object:
    """Where Paddle's parallel layers look for the topology."""
    if name == "_HYBRID_PARALLEL_GROUP" and fleet_state().plain is not None:
        return fleet_state().plain
    raise AttributeError(name)


def _is_of_a_strategy(strategy: object = None, *args: object, **kwargs: object) -> bool:
    """Paddle's takes a `CommunicateTopology`."""
    return not (args or kwargs) and isinstance(strategy, DistributedStrategy | None)


@built_in_if(_is_of_a_strategy)
class HybridCommunicateGroup:
    """Asking it for more than it has hands over to Paddle's fleet."""

    def __init__(self, strategy: DistributedStrategy | None = None) -> None:
        self.strategy = strategy or DistributedStrategy()
        if not self.strategy._is_plain():
            lacks("a HybridCommunicateGroup made from this strategy: give it to fleet.init")
        degrees = self.strategy.hybrid_configs
        self._shards: int = degrees["sharding_degree"]
        copies = degrees["dp_degree"]
        if max(self._shards, copies) not in (1, get_world_size()):
            raise ValueError(
                f"hybrid_configs needs {max(self._shards, copies)} ranks. "
                f"Run with --ranks {max(self._shards, copies)}."
            )

    def get_sharding_parallel_world_size(self) -> int:
        return self._shards

    def get_data_parallel_world_size(self) -> int:
        return get_world_size() // self._shards

    def get_model_parallel_world_size(self) -> int:
        return 1

    get_pipe_parallel_world_size = get_model_parallel_world_size

    def get_sharding_parallel_rank(self) -> int:
        return get_rank() % self._shards

    def get_data_parallel_rank(self) -> int:
        return get_rank() // self._shards

    def get_model_parallel_rank(self) -> int:
        return 0

    def get_sharding_parallel_group(self) -> Group:
        spans_all = self._shards == get_world_size()
        return Group() if spans_all else self._paddles().get_sharding_parallel_group()

    def get_data_parallel_group(self) -> Group:
        return Group() if self._shards == 1 else self._paddles().get_data_parallel_group()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._paddles(), name)

    def _paddles(self) -> Any:
        return fleet_state().paddles_fleet()._hcg

    def _spelled_out(self) -> DistributedStrategy:
        """Paddle does not count the shards when it works out what -1 stands for."""
        strategy = deepcopy(self.strategy)
        strategy.hybrid_configs = {"dp_degree": self.get_data_parallel_world_size()}
        return strategy
