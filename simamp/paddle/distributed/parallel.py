"""Data parallelism."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from simamp.framework.collectives import Ring
from simamp.framework.lacking import lacks
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.parameter_usage import ParameterUsage
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor
from simamp.paddle.base.core import get_all_custom_device_type
from simamp.paddle.distributed.communication import all_reduce, broadcast
from simamp.paddle.distributed.communication.group import Group, groups
from simamp.paddle.distributed.communication.group import is_initialized as is_initialized
from simamp.paddle.nn import Layer
from simamp.paddle.tensor import zeros_like

__all__ = ["DataParallel", "ParallelEnv", "get_rank", "get_world_size", "init_parallel_env"]


def get_rank(group: Group | None = None) -> int:
    return current_machine().key.rank if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    return current_machine().ranks if group is None else group.world_size


def init_parallel_env(nccl_config: object = None) -> Group:
    backend = os.environ.get("PADDLE_DISTRI_BACKEND")
    if backend in ("gloo", "heter") and get_world_size() > 1 and current_machine().device.host:
        lacks(f"PADDLE_DISTRI_BACKEND={backend} for ranks that have cards")
    return groups().setdefault(0, Group()) if get_world_size() > 1 else Group()


class ParallelEnv:
    def __init__(self) -> None:
        self.rank = self.local_rank = self.device_id = self.dev_id = get_rank()
        self.world_size = self.nranks = get_world_size()
        self.device_type, self.nrings = "".join(get_all_custom_device_type()), 1
        # Only names: the ranks talk through the runner.
        self.trainer_endpoints = [f"127.0.0.1:{6170 + rank}" for rank in range(self.nranks)]
        self.current_endpoint = self.trainer_endpoints[self.rank]


def share_parameters(model: Layer, group: Group | None = None) -> None:
    """Start every rank from the first one's weights."""
    group = group or Group()
    for tensor in model.state_dict(use_hook=False).values() if group.nranks > 1 else ():
        if not getattr(tensor, "no_sync", False):
            with current_machine().scope(phase="init", layer=tensor._name):
                broadcast(tensor, group.ranks[0], group)


class Wrapper(Layer):
    """A layer around a model, which leaves the model's state dict as it is."""

    _is_wrapper = True

    def __init__(self, layers: Layer, group: Group | None = None) -> None:
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers = layers
        share_parameters(layers, group)

    def __call__(self, *inputs: object, **kwargs: object) -> object:
        """Adds nothing to layer paths, so that wrapped and plain runs line up."""
        return self._dygraph_call_func(*inputs, **kwargs)

    def forward(self, *inputs: object, **kwargs: object) -> object:
        return self._layers(*inputs, **kwargs)

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> tuple[list[str], list[str]]:
        return self._layers.set_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict


class DataParallel(Wrapper):
    """When backward ends, averages the still scaled gradients in their own dtype."""

    def __init__(
        self,
        layers: Layer,
        strategy: object = None,
        comm_buffer_size: int = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        machine = current_machine()
        if machine.ranks > 1 and not is_initialized():
            paddle_rejects(
                AssertionError(
                    "ParallelContext must be initialized before. Call init_parallel_env() first."
                )
            )
        super().__init__(layers, group)
        self.group = group or groups().get(0) or Group()
        self.find_unused_parameters, self.grad_need_sync = find_unused_parameters, True
        self._usage = ParameterUsage([p for p in layers.parameters() if p.trainable])

    def forward(self, *inputs: object, **kwargs: object) -> object:
        machine = current_machine()
        syncs = self.group.nranks > 1 and machine.grad_enabled and self.grad_need_sync
        if syncs and self._average_gradients not in machine.after_backward:
            # First, since Paddle does this during backward and so before `master_grad` widens.
            machine.after_backward.insert(0, self._average_gradients)
            if not self.find_unused_parameters:
                self._usage.before_forward()
        return self._layers(*inputs, **kwargs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        outer, self.grad_need_sync = self.grad_need_sync, False
        try:
            yield
        finally:
            self.grad_need_sync = outer

    def _average_gradients(self) -> None:
        if (machine := current_machine()).backward_depth:  # The outer pass has more to come.
            machine.after_backward.insert(0, self._average_gradients)
            return
        self._usage.after_backward()
        trained = [p for p in self.parameters() if p.trainable and not getattr(p, "no_sync", False)]
        reached = [parameter.grad is not None for parameter in trained]
        if self.find_unused_parameters:
            ring = Ring(self.group.id, tuple(self.group.ranks))
            answers = ring.from_all("the search for unused parameters", np.array(reached, bool))
            reached = np.any(answers, axis=0).tolist()
        for parameter in compress(trained, reached):
            if parameter.grad is None:
                parameter.grad = zeros_like(parameter)
            with machine.scope(layer=parameter.name):
                all_reduce(parameter.grad.scale_(1 / self.group.nranks), group=self.group)
            parameter._grad_is_cleared = False
