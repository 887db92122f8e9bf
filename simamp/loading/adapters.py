"""Giving borrowed classes' ops the phases, layer paths and steps that ours give theirs."""

from collections.abc import Callable, Mapping
from functools import wraps
from types import MethodType, ModuleType
from typing import Any

from simamp.engine.machine import Machine, current_machine, running
from simamp.framework.layers import keyed_by_path, keyed_by_tensor, keyed_even_if_direct
from simamp.framework.optimizing import counts_as_step, with_keyed_events
from simamp.framework.phases import in_backward_phase, in_optimizer_phase, in_scaler_phase


def _scaler(module: ModuleType) -> None:
    for name in ("__init__", "scale", "_unscale", "_update"):
        setattr(module.AmpScaler, name, in_scaler_phase(getattr(module.AmpScaler, name)))


def _optimizer(module: ModuleType) -> None:
    with_keyed_events(module.Optimizer)


def _layer(module: ModuleType) -> None:
    layer = module.Layer
    layer.__call__ = keyed_by_path(layer.__call__)
    layer._transform = keyed_by_tensor(layer._transform)


def _pipeline_layer(module: ModuleType) -> None:
    layer = module.PipelineLayer
    layer.forward = keyed_even_if_direct(layer.forward)
    layer.allreduce_shared_weight_gradients = in_backward_phase(
        layer.allreduce_shared_weight_gradients
    )


def _pipeline_messages(module: ModuleType) -> None:
    for name in ("send_backward", "recv_backward", "send_backward_recv_backward"):
        setattr(module.P2pHelper, name, in_backward_phase(getattr(module.P2pHelper, name)))


def _model_wrapper(module: ModuleType) -> None:
    """It adds nothing to layer paths, so that wrapped and plain runs line up."""
    wrapper = module.MetaParallelBase
    wrapper.__call__ = lambda self, *args, **kwargs: self._dygraph_call_func(*args, **kwargs)


#: Each is called with the borrowed module of that path, once it has run.
ADAPTERS: Mapping[str, Callable[[ModuleType], None]] = {
    "paddle.amp.grad_scaler": _scaler,
    "paddle.distributed.fleet.meta_parallel.meta_parallel_base": _model_wrapper,
    "paddle.distributed.fleet.meta_parallel.parallel_layers.pp_layers": _pipeline_layer,
    "paddle.distributed.fleet.meta_parallel.pp_utils.p2p_communication": _pipeline_messages,
    "paddle.nn.layer.layers": _layer,
    "paddle.optimizer.optimizer": _optimizer,
}


def _fleet(fleet: Any) -> Any:
    """Paddle makes its `Fleet` before eager mode is on, where an optimizer needs no parameters."""
    initialize = fleet.__init__

    def as_on_import(self: object) -> None:
        from simamp import paddle

        with running(Machine(current_machine().device)):
            paddle.enable_static()
            initialize(self)

    fleet.__init__ = as_on_import
    return fleet


def _hybrid_optimizer(optimizer: Any) -> Any:
    for name in ("step", "minimize"):
        setattr(optimizer, name, counts_as_step(in_optimizer_phase(getattr(optimizer, name))))
    return optimizer


def _distributed_scaler(distribute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @wraps(distribute)
    def in_phase(scaler: Any) -> Any:
        scaler = distribute(scaler)
        if unscale := vars(scaler).get("_unscale"):
            scaler._unscale = MethodType(in_scaler_phase(unscale.__func__), scaler)
        return scaler

    return in_phase


_FLEET = "paddle.distributed.fleet"
#: Likewise for single definitions, whether they are preferred or a built-in one hands over to them.
DEFINITION_ADAPTERS: Mapping[str, Mapping[str, Callable[[Any], object]]] = {
    f"{_FLEET}.fleet": {"Fleet": _fleet},
    f"{_FLEET}.meta_optimizers.dygraph_optimizer.hybrid_parallel_optimizer": {
        "HybridParallelOptimizer": _hybrid_optimizer
    },
    f"{_FLEET}.scaler": {"distributed_scaler": _distributed_scaler},
}
