"""Giving borrowed classes' ops the phases, layer paths and steps that ours give theirs."""

from collections.abc import Callable, Mapping
from types import ModuleType

from simamp.framework.layers import keyed_by_path, keyed_by_tensor
from simamp.framework.optimizing import with_keyed_events
from simamp.framework.phases import in_scaler_phase


def _scaler(module: ModuleType) -> None:
    for name in ("__init__", "scale", "_unscale", "_update"):
        setattr(module.AmpScaler, name, in_scaler_phase(getattr(module.AmpScaler, name)))


def _optimizer(module: ModuleType) -> None:
    with_keyed_events(module.Optimizer)


def _layer(module: ModuleType) -> None:
    layer = module.Layer
    layer.__call__ = keyed_by_path(layer.__call__)
    layer._transform = keyed_by_tensor(layer._transform)


#: Each is called with the borrowed module of that path, once it has run.
ADAPTERS: Mapping[str, Callable[[ModuleType], None]] = {
    "paddle.amp.grad_scaler": _scaler,
    "paddle.nn.layer.layers": _layer,
    "paddle.optimizer.optimizer": _optimizer,
}
