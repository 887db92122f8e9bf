"""Layers that only hold arguments for a function: activations, pooling, losses and the like."""

import inspect
from collections.abc import Callable
from typing import Any

from simamp.framework.tensor import Tensor
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.layer.layers import Layer

__all__ = [
    "ELU", "GELU", "AdaptiveAvgPool1D", "AdaptiveAvgPool2D", "AvgPool2D", "BCELoss",
    "BCEWithLogitsLoss", "CrossEntropyLoss", "Hardsigmoid", "Hardswish",
    "L1Loss", "LeakyReLU", "LogSoftmax", "MSELoss", "MaxPool2D", "ReLU",
    "ReLU6", "Sigmoid", "Silu", "SmoothL1Loss", "Softmax", "Softplus", "Swish", "Tanh", "Upsample",
]  # fmt: skip


def _layer(
    name: str, function: Callable[..., Tensor], inputs: int = 1, without: tuple[str, ...] = ()
) -> Any:
    """A layer whose constructor takes the arguments of `function` that follow its inputs."""
    parameters = list(inspect.signature(function).parameters.values())[inputs:]
    settings = inspect.Signature([p for p in parameters if p.name not in (*without, "out")])

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        Layer.__init__(self)
        self._settings = settings.bind(*args, **kwargs).arguments

    def forward(self: Any, *args: Tensor, **kwargs: Tensor) -> Tensor:
        return function(*args, **kwargs, **self._settings)

    def extra_repr(self: Any) -> str:
        return ", ".join(f"{key}={value}" for key, value in self._settings.items())

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    __init__.__signature__ = settings.replace(parameters=[own, *settings.parameters.values()])  # type: ignore[attr-defined]
    members = {"__init__": __init__, "forward": forward, "extra_repr": extra_repr}
    return type(name, (Layer,), {**members, "__module__": __name__})


ELU = _layer("ELU", F.elu)
GELU = _layer("GELU", F.gelu)
Hardsigmoid = _layer("Hardsigmoid", F.hardsigmoid, without=("slope", "offset"))
Hardswish = _layer("Hardswish", F.hardswish)
LeakyReLU = _layer("LeakyReLU", F.leaky_relu)
LogSoftmax = _layer("LogSoftmax", F.log_softmax, without=("dtype",))
ReLU = _layer("ReLU", F.relu)
ReLU6 = _layer("ReLU6", F.relu6)
Sigmoid = _layer("Sigmoid", F.sigmoid)
Silu = _layer("Silu", F.silu)
Softmax = _layer("Softmax", F.softmax, without=("dtype",))
Softplus = _layer("Softplus", F.softplus)
Swish = _layer("Swish", F.swish)
Tanh = _layer("Tanh", F.tanh)

AdaptiveAvgPool1D = _layer("AdaptiveAvgPool1D", F.adaptive_avg_pool1d)
AdaptiveAvgPool2D = _layer("AdaptiveAvgPool2D", F.adaptive_avg_pool2d)
AvgPool2D = _layer("AvgPool2D", F.avg_pool2d)
MaxPool2D = _layer("MaxPool2D", F.max_pool2d)
Upsample = _layer("Upsample", F.interpolate, without=("antialias",))

BCELoss = _layer("BCELoss", F.binary_cross_entropy, 2)
BCEWithLogitsLoss = _layer("BCEWithLogitsLoss", F.binary_cross_entropy_with_logits, 2)
CrossEntropyLoss = _layer("CrossEntropyLoss", F.cross_entropy, 2)
L1Loss = _layer("L1Loss", F.l1_loss, 2)
MSELoss = _layer("MSELoss", F.mse_loss, 2, without=("name",))
SmoothL1Loss = _layer("SmoothL1Loss", F.smooth_l1_loss, 2)
