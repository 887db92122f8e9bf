"""Which ranks hold copies, and which hold shards."""

from simamp.framework.lacking import lacks
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.parallel import (
    get_rank,
    get_world_size,
)

__all__ = ["HybridCommunicateGroup"]


class HybridCommunicateGroup:
    def __init__(self, strategy: DistributedStrategy | None = None) -> None:
        self.strategy = strategy or DistributedStrategy()
        degrees = dict(self.strategy.hybrid_configs)
        self._shards, copies = degrees.pop("sharding_degree"), degrees.pop("dp_degree")
        for name, value in degrees.items():
            if value != 1:
                lacks(f"the hybrid_configs setting {name}={value!r}")
        if self._shards > 1 and copies > 1:
            lacks("data parallelism and sharding together")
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
        return (
            Group()
            if self._shards == get_world_size()
            else lacks("groups of only some of the ranks")
        )

    def get_data_parallel_group(self) -> Group:
        return Group() if self._shards == 1 else lacks("groups of only some of the ranks")
