"""Giving borrowed classes' ops the phases, layer paths and steps that ours give theirs."""

from collections.abc import Callable, Mapping
from types import ModuleType

from simamp.framework.layers import keyed_by_path, keyed_by_tensor, keyed_even_if_direct
from simamp.framework.optimizing import with_keyed_events
from simamp.framework.phases import in_backward_phase, in_scaler_phase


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


#: Each is called with the borrowed module of that path, once it has run.
ADAPTERS: Mapping[str, Callable[[ModuleType], None]] = {
    "paddle.amp.grad_scaler": _scaler,
    "paddle.distributed.fleet.meta_parallel.parallel_layers.pp_layers": _pipeline_layer,
    "paddle.distributed.fleet.meta_parallel.pp_utils.p2p_communication": _pipeline_messages,
    "paddle.nn.layer.layers": _layer,
    "paddle.optimizer.optimizer": _optimizer,
}
