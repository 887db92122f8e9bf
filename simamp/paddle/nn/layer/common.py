"""Linear, embedding, dropout and other layers of general use."""

from collections.abc import Sequence

from simamp.framework.checks import expect
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.layers import describe
from simamp.framework.places import PlaceLike
from simamp.framework.runtime import grad_mode, is_static
from simamp.framework.tensor import Tensor
from simamp.paddle.base.param_attr import AttrLike
from simamp.paddle.framework import in_dynamic_mode as in_dynamic_mode
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.functional.conv import Sizes
from simamp.paddle.nn.initializer import Assign
from simamp.paddle.nn.layer.layers import Layer
from simamp.paddle.tensor import flatten

__all__ = ["Dropout", "Embedding", "Flatten", "Identity", "Linear", "Pad2D", "Upsample", "_PadnD"]


class Linear(Layer):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._dtype = self._helper.get_default_dtype()
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return describe(in_features=rows, out_features=columns, dtype=self._dtype, name=self.name)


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
        device: PlaceLike = None,
        dtype: DTypeLike = None,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        expect(min(num_embeddings, embedding_dim) > 0, "An Embedding cannot be empty.", ValueError)
        self._num_embeddings, self._embedding_dim = num_embeddings, embedding_dim
        self._size, self._padding_idx = [num_embeddings, embedding_dim], padding_idx
        self._max_norm, self._norm_type = max_norm, norm_type
        self._sparse, self._scale_grad_by_freq = sparse, scale_grad_by_freq
        self._is_distributed = self._remote_prefetch = False
        self._dtype, self._device = dtype or self._helper.get_default_dtype(), device
        self._weight_attr, self._name = weight_attr, name
        given = None if _weight is None else Assign(_weight)
        self.weight = self.create_parameter(self._size, weight_attr, dtype, False, given, device)
        self.weight.stop_gradient |= _freeze
        is_drawn = _weight is None and not is_static() and self.weight._is_initialized()
        if padding_idx is not None and is_drawn:
            with grad_mode(False):
                self.weight[padding_idx] = 0.0

    @property
    def padding_idx(self) -> int | None:
        return self._padding_idx

    @padding_idx.setter
    def padding_idx(self, value: int | None) -> None:
        self._padding_idx = value

    @also_taking(input="x")
    def forward(self, x: Tensor) -> Tensor:
        options = self._max_norm, self._norm_type, self._sparse, self._scale_grad_by_freq
        return F.embedding(x, self.weight, self._padding_idx, *options)

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f"padding_idx={self._padding_idx}, "
        return f"{self._num_embeddings}, {self._embedding_dim}, {padding}" + describe(
            sparse=self._sparse, scale_grad_by_freq=self._scale_grad_by_freq, name=self._name
        )


class Identity(Layer):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Layer):
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return flatten(input, self.start_axis, self.stop_axis)


class _PadnD(Layer):
    _n_dim = 1

    def __init__(
        self,
        padding: Sizes | Tensor,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.padding = [padding] * 2 * self._n_dim if isinstance(padding, int) else padding
        self._mode, self.value, self._data_format, self._name = mode, value, data_format, name

    @also_taking(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, self.padding, self._mode, self.value, self._data_format)

    def extra_repr(self) -> str:
        return describe(
            padding=self.padding,
            mode=self._mode,
            value=self.value,
            data_format=self._data_format,
            name=self._name,
        )


class Pad2D(_PadnD):
    _n_dim = 2

    def __init__(
        self,
        padding: Sizes | Tensor,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


class Dropout(Layer):
    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Sizes | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.inplace, self.axis, self.mode, self.name = p, inplace, axis, mode, name

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)

    def extra_repr(self) -> str:
        return describe(
            p=self.p, axis=self.axis, mode=self.mode, name=self.name, inplace=self.inplace
        )


class Upsample(Layer):
    def __init__(
        self,
        size: Sizes | Tensor | None = None,
        scale_factor: float | Sequence[float] | Tensor | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode.lower()
        self.align_corners, self.align_mode = align_corners, align_mode
        self.data_format, self.name = data_format, name
        self.recompute_scale_factor = recompute_scale_factor

    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            align_mode=self.align_mode,
            data_format=self.data_format,
            recompute_scale_factor=self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        target = "size" if self.scale_factor is None else "scale_factor"
        shown = (target, "mode", "align_corners", "align_mode", "data_format", "name")
        return describe(**{setting: getattr(self, setting) for setting in shown})
