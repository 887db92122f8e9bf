"""Fleet: data parallelism or sharding, over all the ranks."""

from types import MethodType
from typing import Any

from simamp.framework.lacking import lacks, refuse
from simamp.framework.runtime import current_machine
from simamp.paddle import _C_ops
from simamp.paddle.distributed.communication import (
    Group,
    ReduceOp,
    all_reduce,
    barrier,
    get_rank,
    get_world_size,
)
from simamp.paddle.distributed.fleet import meta_optimizers as meta_optimizers
from simamp.paddle.distributed.fleet import meta_parallel as meta_parallel
from simamp.paddle.distributed.fleet import utils as utils
from simamp.paddle.distributed.parallel import DataParallel, Wrapper, init_parallel_env
from simamp.paddle.distributed.sharding_optimizer import HybridParallelOptimizer
from simamp.paddle.optimizer.optimizer import gradients_of
from simamp.paddle.tensor import to_tensor

worker_index, worker_num, barrier_worker = get_rank, get_world_size, barrier


class DistributedStrategy:
    """Setting anything else fails, since it would have no effect."""

    __slots__ = ("find_unused_parameters", "hybrid_configs")

    def __init__(self) -> None:
        self.hybrid_configs: dict[str, Any] = {}
        self.find_unused_parameters = False


class HybridCommunicateGroup:
    def __init__(self, strategy: DistributedStrategy | None = None) -> None:
        self.strategy = strategy or DistributedStrategy()
        degrees = dict(self.strategy.hybrid_configs)
        self._shards, copies = degrees.pop("sharding_degree", 1), degrees.pop("dp_degree", -1)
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


class _Fleet:
    def __init__(self) -> None:
        self.topology = HybridCommunicateGroup()


def init(
    role_maker: Any = None,
    is_collective: bool = False,
    strategy: DistributedStrategy | None = None,
    log_level: Any = "INFO",
) -> None:
    refuse("distributed.fleet.init", role_maker=role_maker)
    init_parallel_env()
    current_machine().state(_Fleet).topology = HybridCommunicateGroup(strategy)


def get_hybrid_communicate_group() -> HybridCommunicateGroup:
    return current_machine().state(_Fleet).topology


def _is_sharded() -> bool:
    return get_hybrid_communicate_group().get_sharding_parallel_world_size() > 1


def distributed_model(model: Any) -> Any:
    if get_world_size() == 1:
        return model
    unused = get_hybrid_communicate_group().strategy.find_unused_parameters
    return Wrapper(model) if _is_sharded() else DataParallel(model, find_unused_parameters=unused)


def distributed_optimizer(optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
    if get_world_size() == 1:
        return optimizer
    return HybridParallelOptimizer(optimizer, get_hybrid_communicate_group(), strategy)


def distributed_scaler(scaler: Any) -> Any:
    """Under data parallelism an infinity reaches every rank by itself, so nothing changes."""
    if _is_sharded():
        scaler._unscale = MethodType(_unscale_on_every_rank, scaler)
    return scaler


def _unscale_on_every_rank(scaler: Any, optimizer: Any) -> None:
    """As in Paddle, this does not note that it ran: `unscale_` and then `step` unscale twice."""
    if not scaler._enable:
        return
    gradients = [gradient for _, gradient in gradients_of(optimizer._parameter_list)]
    with current_machine().scope(phase="scaler"):
        found = to_tensor([False])
        for dtype in ("float16", "bfloat16", "float32"):
            if group := [g for g in gradients if g._array.dtype.name == dtype]:
                flag = to_tensor([False])
                _C_ops.check_finite_and_unscale(group, scaler._scale, group, flag)
                found = _C_ops.bitwise_or(found, flag)
        found = found.cast("int32")
        all_reduce(found, ReduceOp.MAX)
        scaler._found_inf = found.cast("bool")
