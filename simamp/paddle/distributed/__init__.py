"""Several ranks. On one device, everything here works as it does in a world of one."""

from simamp.paddle.distributed import fleet
from simamp.paddle.distributed.communication import (
    ReduceOp,
    all_gather,
    all_reduce,
    barrier,
    broadcast,
    get_rank,
    get_world_size,
    new_group,
    reduce,
)
from simamp.paddle.distributed.parallel import ParallelEnv, init_parallel_env, is_initialized

__all__ = [
    "ParallelEnv", "ReduceOp", "all_gather", "all_reduce", "barrier", "broadcast", "fleet",
    "get_rank", "get_world_size", "init_parallel_env", "is_initialized", "new_group", "reduce",
]  # fmt: skip
