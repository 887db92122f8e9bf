"""Activations as layers."""

from simamp.framework.layers import describe
from simamp.framework.tensor import Tensor
from simamp.paddle.base.param_attr import AttrLike
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.initializer import Constant
from simamp.paddle.nn.layer.layers import Layer

__all__ = [
    "ELU", "GELU", "Hardsigmoid", "Hardswish", "LeakyReLU", "LogSoftmax", "PReLU", "ReLU", "ReLU6",
    "Sigmoid", "Silu", "Softmax", "Softplus", "Swish", "Tanh",
]  # fmt: skip


class _Activation(Layer):
    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def extra_repr(self) -> str:
        return describe(name=self._name)


class _Gate(Layer):
    """The sigmoids keep their name under another attribute than the rest."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name

    def extra_repr(self) -> str:
        return describe(name=self.name)


class ReLU(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class Swish(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Hardswish(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class Tanh(_Activation):
    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class Sigmoid(_Gate):
    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Hardsigmoid(_Gate):
    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class ELU(_Activation):
    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)

    def extra_repr(self) -> str:
        return describe(alpha=self._alpha, name=self._name)


class GELU(_Activation):
    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(name)
        self._approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)

    def extra_repr(self) -> str:
        return describe(approximate=self._approximate, name=self._name)


class LeakyReLU(_Activation):
    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name)
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)

    def extra_repr(self) -> str:
        return describe(negative_slope=self._negative_slope, name=self._name)


class PReLU(_Activation):
    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._num_parameters, self._init = num_parameters, init
        self._weight_attr, self._data_format = weight_attr, data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        return describe(
            num_parameters=self._num_parameters,
            data_format=self._data_format,
            init=self._init,
            dtype=self._dtype,
            name=self._name,
        )


class Silu(_Activation):
    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(name)
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)

    def extra_repr(self) -> str:
        return describe(inplace=self._inplace, name=self._name)


class Softplus(_Activation):
    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(name)
        self._beta, self._threshold = beta, threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)

    def extra_repr(self) -> str:
        return describe(beta=self._beta, threshold=self._threshold, name=self._name)


class _AlongAxis(_Activation):
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis

    def extra_repr(self) -> str:
        return describe(axis=self._axis, name=self._name)


class Softmax(_AlongAxis):
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis, name)
        self._dtype = None

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


class LogSoftmax(_AlongAxis):
    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)
