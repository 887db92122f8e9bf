"""Setting fleet up. Paddle's are methods of one object, and `fleet` exports them."""

from simamp.framework.keyword_aliases import also_taking
from simamp.framework.lacking import lacks, refuse
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed import communication
from simamp.paddle.distributed.communication import ReduceOp, barrier
from simamp.paddle.distributed.communication.group import Group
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


def worker_index(group: Group | None = None) -> int:
    return get_rank(group)


def worker_num(group: Group | None = None) -> int:
    return get_world_size(group)


def is_first_worker() -> bool:
    return get_rank() == 0


def barrier_worker(group: Group | None = None) -> None:
    barrier(group or Group())


@also_taking(input="tensor", mode="op")
def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> None:
    """Of a tensor, in place. Paddle's own reduces numpy arrays among a job's trainers."""
    if not isinstance(tensor, Tensor):
        lacks("paddle.distributed.fleet.all_reduce of anything but a Tensor")
    communication.all_reduce(tensor, op, group or Group(), sync_op)
