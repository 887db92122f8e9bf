"""Normalization layers."""

import math
from typing import Any

from simamp.framework.arguments import integers
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine, warn
from simamp.framework.tensor import Tensor
from simamp.paddle.base.param_attr import ParamAttr
from simamp.paddle.framework import get_default_dtype
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.initializer import Constant
from simamp.paddle.nn.layer.layers import Layer

__all__ = [
    "BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D",
    "InstanceNorm2D", "InstanceNorm3D", "LayerNorm", "SyncBatchNorm",
]  # fmt: skip


class _Affine(Layer):
    def _scale_and_bias(
        self, width: int, weight_attr: Any, bias_attr: Any, device: Any = None
    ) -> tuple[Any, Any]:
        return (
            self.create_parameter([width], weight_attr, self._dtype, False, Constant(1.0), device),
            self.create_parameter([width], bias_attr, self._dtype, True, None, device),
        )


class _Running(_Affine):
    """Holds a batch norm's parameters and running statistics, which are never half precision."""

    def _create(self, width: int, weight_attr: Any, bias_attr: Any, *names: str | None) -> None:
        self._dtype = "float64" if self._dtype == "float64" else "float32"
        self.weight, self.bias = self._scale_and_bias(width, weight_attr, bias_attr)
        self._mean, self._variance = (
            self.create_parameter(
                [width], ParamAttr(name, Constant(start), trainable=False), self._dtype
            )
            for name, start in zip(names, (0.0, 1.0), strict=True)
        )

    def _normalize(self, x: Tensor, data_format: str, use_global_stats: bool | None) -> Tensor:
        return F.batch_norm(
            x,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._momentum,
            self._epsilon,
            data_format,
            use_global_stats,
        )


class BatchNorm(_Running):
    _is_batch_norm = True

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__(dtype=dtype)
        self.training = not is_test
        self._act, self._momentum, self._epsilon, self._data_layout = (
            act,
            momentum,
            epsilon,
            data_layout,
        )
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        self._create(num_channels, param_attr, bias_attr, moving_mean_name, moving_variance_name)

    def forward(self, input: Tensor) -> Tensor:
        by_batch = self.training or self._trainable_statistics
        result = self._normalize(input, self._data_layout, self._use_global_stats or not by_batch)
        return result if self._act is None else getattr(F, self._act)(result)


class _BatchNormBase(_Running):
    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._data_format, self._use_global_stats = data_format, use_global_stats
        self._create(
            num_features,
            weight_attr,
            bias_attr,
            name and f"{name}_mean",
            name and f"{name}_variance",
        )

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ranks:
            expected = " or ".join(f"{rank}D" for rank in self._ranks)
            raise ValueError(f"expected {expected} input (got {input.ndim}D input)")
        if self.training:
            warn("When training, we now always track global mean and variance.")
        return self._normalize(input, self._data_format, self._use_global_stats)


class BatchNorm1D(_BatchNormBase):
    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class BatchNorm2D(_BatchNormBase):
    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class SyncBatchNorm(_BatchNormBase):
    """On one card, this is a plain batch norm."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name
        )

    def forward(self, input: Tensor) -> Tensor:
        if self.training and current_machine().ranks > 1:
            lacks("SyncBatchNorm across ranks")
        return self._normalize(input, self._data_format, None)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        if isinstance(layer, _BatchNormBase):
            synced = cls(
                layer._num_features, layer._momentum, layer._epsilon, data_format=layer._data_format
            )
            for name in ("weight", "bias", "_mean", "_variance"):
                setattr(synced, name, getattr(layer, name))
            return synced
        for name, child in list(layer.named_children()):
            layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer


class LayerNorm(_Affine):
    @also_taking(eps="epsilon")
    def __init__(
        self,
        normalized_shape: Any,
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: DTypeLike = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        self._normalized_shape, self._epsilon = list(integers(normalized_shape)), epsilon
        self.weight, self.bias = self._scale_and_bias(
            math.prod(self._normalized_shape),
            elementwise_affine and weight_attr,
            elementwise_affine and bias and bias_attr,
            device,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)


class GroupNorm(_Affine):
    @also_taking(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: DTypeLike = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        self._num_groups, self._epsilon, self._data_format = num_groups, epsilon, data_format
        self.weight, self.bias = self._scale_and_bias(
            num_channels, affine and weight_attr, affine and bias_attr, device
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )


def _instance_norm(name: str, layout: str) -> Any:
    def __init__(
        self: Any,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = layout,
        name: str | None = None,
    ) -> None:
        _Affine.__init__(self, dtype=get_default_dtype())
        self._epsilon, self._data_format = epsilon, data_format
        self.scale, self.bias = self._scale_and_bias(num_features, weight_attr, bias_attr)

    def forward(self: Any, input: Tensor) -> Tensor:
        return F.instance_norm(
            input,
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    return type(
        name, (_Affine,), {"__init__": __init__, "forward": forward, "__module__": __name__}
    )


InstanceNorm1D = _instance_norm("InstanceNorm1D", "NCL")
InstanceNorm2D = _instance_norm("InstanceNorm2D", "NCHW")
InstanceNorm3D = _instance_norm("InstanceNorm3D", "NCDHW")
