"""Setting fleet up. Paddle's are methods of one object, and `fleet` exports them."""

from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_machine
from simamp.paddle.distributed.communication import barrier
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from simamp.paddle.distributed.parallel import get_rank, get_world_size, init_parallel_env

__all__: list[str] = []


class _Fleet:
    def __init__(self) -> None:
        self.topology = HybridCommunicateGroup()


def init(
    role_maker: object = None,
    is_collective: bool = False,
    strategy: DistributedStrategy | None = None,
    log_level: int | str = "INFO",
) -> None:
    refuse("distributed.fleet.init", role_maker=role_maker)
    init_parallel_env()
    current_machine().state(_Fleet).topology = HybridCommunicateGroup(strategy)


def get_hybrid_communicate_group() -> HybridCommunicateGroup:
    return current_machine().state(_Fleet).topology


def is_sharded() -> bool:
    return get_hybrid_communicate_group().get_sharding_parallel_world_size() > 1


def worker_index() -> int:
    return get_rank()


def worker_num() -> int:
    return get_world_size()


def is_first_worker() -> bool:
    return get_rank() == 0


def barrier_worker() -> None:
    barrier()
