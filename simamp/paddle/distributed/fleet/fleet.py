"""Setting fleet up. Paddle's are methods of one object, and `fleet` exports them."""

from types import FunctionType
from typing import Any

from simamp.framework.fleet_state import fleet_state, is_plain
from simamp.framework.handover import paddles_own
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.lacking import lacks
from simamp.framework.tensor import Tensor
from simamp.paddle.distributed import communication
from simamp.paddle.distributed.communication import ReduceOp, barrier
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from simamp.paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from simamp.paddle.distributed.parallel import get_rank, get_world_size, init_parallel_env

__all__: list[str] = []


class _Fleet:
    """Stands for the current Machine's `Fleet`, which is Paddle's."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        if isinstance(vars(paddles_own(__name__, "Fleet")).get(name), FunctionType):
            # The package keeps these as its own functions, for every Machine.
            return lambda *a, **kw: getattr(fleet_state().paddles_fleet(), name)(*a, **kw)
        return getattr(fleet_state().paddles_fleet(), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(fleet_state().paddles_fleet(), name, value)


fleet = _Fleet()


def init(
    role_maker: object = None,
    is_collective: bool = False,
    strategy: DistributedStrategy | None = None,
    log_level: int | str = "INFO",
) -> _Fleet:
    state = fleet_state()
    if is_plain() and role_maker is None and (strategy is None or strategy._is_plain()):
        init_parallel_env()
        state.plain = HybridCommunicateGroup(strategy)
    else:
        state.plain = None
        paddles = state.paddles_fleet()
        state.is_handed_over = True
        paddles.init(role_maker, is_collective, strategy, log_level)
    return fleet


def get_hybrid_communicate_group() -> HybridCommunicateGroup:
    if is_plain():
        return fleet_state().plain or HybridCommunicateGroup()
    return fleet_state().paddles_fleet().get_hybrid_communicate_group()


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


_BUILT_IN = {
    function.__name__: function
    for function in (
        init, get_hybrid_communicate_group, worker_index, worker_num, is_first_worker,
        barrier_worker, all_reduce,
    )
}  # fmt: skip
