"""Sharding: each rank keeps the optimizer state of some parameters, and updates only those."""

from typing import Any

import numpy as np

from simamp.framework.flags import is_on
from simamp.framework.fleet_state import keep_main_grads, stays_plain
from simamp.framework.gradients import with_gradients
from simamp.framework.handover import built_in_if
from simamp.framework.optimizing import Pairs, counts_as_step
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor
from simamp.paddle import tensor as T
from simamp.paddle.autograd import no_grad
from simamp.paddle.distributed.communication import ReduceOp, broadcast, reduce
from simamp.paddle.distributed.communication.group import Group
from simamp.paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from simamp.paddle.distributed.parallel import get_rank, get_world_size
from simamp.paddle.optimizer import Optimizer

__all__ = ["DygraphShardingOptimizer"]


def is_plain_optimizer(optimizer: object = None, *args: object, **kwargs: object) -> bool:
    return stays_plain(unless=keep_main_grads(getattr(optimizer, "_parameter_list", None)))


class AroundOptimizer:
    """An optimizer that hands what it does not define to the one inside."""

    _inner_opt: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_inner_opt"), name)

    def step(self) -> None:
        raise NotImplementedError

    def minimize(self, loss: Tensor, *args: object, **kwargs: object) -> tuple[list[object], Pairs]:
        self.step()
        return [], with_gradients(self._parameter_list)


@built_in_if(is_plain_optimizer)
class DygraphShardingOptimizer(AroundOptimizer):
    def __init__(self, optimizer: Optimizer, hcg: HybridCommunicateGroup) -> None:
        if isinstance(optimizer._parameter_list[0], dict):
            raise TypeError(
                "Do not support param_groups now, "
                "please set optimizer._parameter_list as a list of Parameter"
            )
        self._inner_opt, self._hcg, self._parameter_list = optimizer, hcg, optimizer._parameter_list
        self._rank2params: dict[int, list[Tensor]] = {rank: [] for rank in range(get_world_size())}
        dealt = list(self._parameter_list)
        if is_on("FLAGS_sharding_sort_parameters", default=True):
            dealt.sort(key=lambda p: -p.size)
        for parameter in dealt:
            min(self._rank2params.values(), key=lambda held: sum(p.size for p in held)).append(
                parameter
            )
        self._param2rank = {p.name: rank for rank, held in self._rank2params.items() for p in held}
        own = [p for p in self._parameter_list if self._param2rank[p.name] == get_rank()]
        optimizer._parameter_list = optimizer._param_groups = own

    def reduce_gradients(self, parameter_list: list[Tensor], hcg: HybridCommunicateGroup) -> None:
        """Average each gradient onto its owner, in its own dtype."""
        for parameter in parameter_list:
            if parameter.stop_gradient:
                continue
            with no_grad(), current_machine().scope(phase="optimizer", layer=parameter.name):
                if not with_gradients([parameter]):
                    parameter.grad = T.zeros_like(parameter)
                ((_, gradient),) = with_gradients([parameter])
                in_reduce = current_machine().device.paddle.backend.sharding_average == "in-reduce"
                if not in_reduce:
                    gradient.scale_(1 / get_world_size())
                if is_on("FLAGS_pp_check_naninf") and not np.isfinite(gradient._array).all():
                    raise ValueError(
                        f"Tensor contains inf or nan values at rank {get_rank()}: "
                        f"the gradient of {parameter.name}, before it is reduced."
                    )
                how = ReduceOp.AVG if in_reduce else ReduceOp.SUM
                reduce(gradient, self._param2rank[parameter.name], how, group=Group())

    @counts_as_step
    def step(self) -> None:
        own = [p for p in self._inner_opt._parameter_list if not p.stop_gradient]
        self._inner_opt._apply_optimize(None, None, with_gradients(own))
        for parameter in self._parameter_list:
            with current_machine().scope(phase="optimizer", layer=parameter.name):
                broadcast(parameter, self._param2rank[parameter.name], group=Group())

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self._parameter_list:
            parameter.clear_gradient(set_to_zero)
