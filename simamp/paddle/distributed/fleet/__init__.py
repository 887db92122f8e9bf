"""Fleet. Data parallelism alone and sharding alone are built in, and all else is Paddle's."""

from simamp.paddle.distributed.fleet import meta_optimizers, meta_parallel, utils
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from simamp.paddle.distributed.fleet.fleet import (
    all_reduce,
    barrier_worker,
    fleet,
    get_hybrid_communicate_group,
    init,
    is_first_worker,
    worker_index,
    worker_num,
)
from simamp.paddle.distributed.fleet.model import distributed_model
from simamp.paddle.distributed.fleet.optimizer import distributed_optimizer
from simamp.paddle.distributed.fleet.scaler import distributed_scaler
