"""Several ranks. On one device, everything here works as it does in a world of one."""

from simamp.framework.placements import Partial, Placement, Replicate, Shard
from simamp.paddle.distributed import fleet
from simamp.paddle.distributed.collective import new_group
from simamp.paddle.distributed.communication import (
    ReduceOp,
    all_gather,
    all_reduce,
    barrier,
    broadcast,
    destroy_process_group,
    get_group,
    is_initialized,
    reduce,
)
from simamp.paddle.distributed.parallel import (
    DataParallel,
    ParallelEnv,
    get_rank,
    get_world_size,
    init_parallel_env,
)
