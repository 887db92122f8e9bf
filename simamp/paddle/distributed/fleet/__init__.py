"""Fleet: data parallelism or sharding, over all the ranks."""

from simamp.paddle.distributed.communication import barrier as barrier_worker
from simamp.paddle.distributed.fleet import meta_optimizers, meta_parallel, utils
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from simamp.paddle.distributed.fleet.fleet import get_hybrid_communicate_group, init
from simamp.paddle.distributed.fleet.model import distributed_model
from simamp.paddle.distributed.fleet.optimizer import distributed_optimizer
from simamp.paddle.distributed.fleet.scaler import distributed_scaler
from simamp.paddle.distributed.parallel import get_rank as worker_index
from simamp.paddle.distributed.parallel import get_world_size as worker_num
