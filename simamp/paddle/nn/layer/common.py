"""Linear, embedding, dropout and other layers of general use."""

from typing import Any

from simamp.framework.dtypes import DTypeLike
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle.autograd import no_grad
from simamp.paddle.framework import get_default_dtype, in_dynamic_mode
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.initializer import Assign
from simamp.paddle.nn.layer.layers import Layer
from simamp.paddle.tensor.manipulation import flatten

__all__ = ["Dropout", "Embedding", "Flatten", "Identity", "Linear", "Pad2D"]


class Linear(Layer):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return f"in_features={rows}, out_features={columns}, dtype={self._dtype}"


class Embedding(Layer):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: DTypeLike = None,
        weight_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        refuse(
            "nn.Embedding", max_norm=max_norm, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse
        )
        self._padding_idx = padding_idx
        given = None if _weight is None else Assign(_weight)
        shape = [num_embeddings, embedding_dim]
        self.weight = self.create_parameter(shape, weight_attr, self._dtype, False, given, device)
        self.weight.stop_gradient |= _freeze
        if padding_idx is not None and _weight is None and in_dynamic_mode():
            with no_grad():
                self.weight[padding_idx] = 0.0

    def forward(self, x: Tensor) -> Tensor:
        return F.embedding(x, self.weight, self._padding_idx)


class Identity(Layer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Layer):
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return flatten(input, self.start_axis, self.stop_axis)


class Pad2D(Layer):
    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._settings = (
            [padding] * 4 if isinstance(padding, int) else padding,
            mode,
            value,
            data_format,
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, *self._settings)


class Dropout(Layer):
    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Any = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.inplace, self.axis, self.mode = p, inplace, axis, mode

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)
