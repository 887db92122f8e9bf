"""Normalization layers."""

import math

from simamp.framework.arguments import integers, is_channels_last
from simamp.framework.c_ops.normalization import sync_batch_norm_
from simamp.framework.checks import expect
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.layers import Tree, describe
from simamp.framework.parameters import Parameter
from simamp.framework.places import PlaceLike
from simamp.framework.runtime import composition, current_machine, warn
from simamp.framework.tensor import Tensor
from simamp.paddle import _legacy_C_ops
from simamp.paddle.base.param_attr import AttrLike, ParamAttr
from simamp.paddle.framework import get_default_dtype as get_default_dtype
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.functional.conv import Sizes
from simamp.paddle.nn.initializer import Constant
from simamp.paddle.nn.layer.layers import Layer

__all__ = [
    "BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D",
    "InstanceNorm2D", "InstanceNorm3D", "LayerNorm", "SyncBatchNorm", "_BatchNormBase",
    "_InstanceNormBase",
]  # fmt: skip

#: The names that a batch norm takes for the layout of an input of each rank.
_LAYOUTS = {2: ("NC",), 3: ("NCL", "NLC"), 4: (), 5: ("NCDHW", "NDHWC")}


def _scale_and_bias(
    layer: Layer,
    width: int,
    attrs: tuple[AttrLike, AttrLike],
    dtype: DTypeLike,
    device: PlaceLike = None,
) -> tuple[Parameter | None, Parameter | None]:
    return (
        layer.create_parameter([width], attrs[0], dtype, False, Constant(1.0), device),
        layer.create_parameter([width], attrs[1], dtype, True, None, device),
    )


def _four_letters(data_format: str) -> str:
    """The kernels name every layout as that of an image."""
    return "NHWC" if is_channels_last(data_format) else "NCHW"


def _wrong_rank(ranks: tuple[int, ...], x: Tensor) -> str:
    return f"expected {' or '.join(f'{rank}D' for rank in ranks)} input (got {x.ndim}D input)"


class _Running(Layer):
    """Holds a batch norm's parameters and running statistics, which are never half precision."""

    def _create(
        self,
        width: int,
        attrs: tuple[AttrLike, AttrLike],
        names: tuple[str | None, str | None],
        dtype: DTypeLike,
    ) -> None:
        self._dtype = "float64" if dtype == "float64" else "float32"
        self._fuse_with_relu = False
        self.weight, self.bias = _scale_and_bias(self, width, attrs, self._dtype)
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
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__()
        self._is_test, self.training = is_test, not is_test
        self._act, self._momentum, self._epsilon = act, momentum, epsilon
        self._param_attr, self._bias_attr = param_attr, bias_attr
        self._data_layout, self._in_place = data_layout, in_place
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        names = moving_mean_name, moving_variance_name
        self._create(num_channels, (param_attr, bias_attr), names, dtype)

    def forward(self, input: Tensor) -> Tensor:
        by_batch = self.training or self._trainable_statistics
        result = self._normalize(input, self._data_layout, self._use_global_stats or not by_batch)
        if self._act is None:
            return result
        home = _legacy_C_ops if self._act in _legacy_C_ops.__all__ else F
        return getattr(home, self._act)(result)


class _BatchNormBase(_Running):
    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._weight_attr, self._bias_attr, self._name = weight_attr, bias_attr, name
        self._data_format, self._use_global_stats = data_format, use_global_stats
        self._in_place = False
        names = name and f"{name}_mean", name and f"{name}_variance"
        self._create(
            num_features, (weight_attr, bias_attr), names, self._helper.get_default_dtype()
        )

    def _check_data_format(self, input: str) -> None:
        allowed = {"NCHW", "NHWC"}.union(*(_LAYOUTS[rank] for rank in self._ranks))
        expect(
            input in allowed, f"expected {' or '.join(sorted(allowed))}, not {input}", ValueError
        )
        self._data_format = _four_letters(input)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            raise ValueError(_wrong_rank(self._ranks, input))

    def forward(self, input: Tensor) -> Tensor:
        self._check_data_format(self._data_format)
        self._check_input_dim(input)
        if self.training:
            warn("When training, we now always track global mean and variance.")
        return self._normalize(input, self._data_format, self._use_global_stats)

    def extra_repr(self) -> str:
        return describe(
            num_features=self._num_features,
            momentum=self._momentum,
            epsilon=self._epsilon,
            **{} if self._data_format == "NCHW" else {"data_format": self._data_format},
            name=self._name,
        )


class BatchNorm1D(_BatchNormBase):
    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        settings = num_features, momentum, epsilon, weight_attr, bias_attr
        super().__init__(*settings, data_format, use_global_stats, name)


class BatchNorm2D(_BatchNormBase):
    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        settings = num_features, momentum, epsilon, weight_attr, bias_attr
        super().__init__(*settings, data_format, use_global_stats, name)


class SyncBatchNorm(_BatchNormBase):
    """On one card, this is a plain batch norm."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        settings = num_features, momentum, epsilon, weight_attr, bias_attr
        super().__init__(*settings, data_format, None, name)

    @also_taking(input="x")
    def forward(self, x: Tensor) -> Tensor:
        if self.training and current_machine().ranks > 1:
            mean, variance = self._mean, self._variance
            settings = False, self._momentum, self._epsilon, self._data_format, False, False
            return sync_batch_norm_(x, mean, variance, self.weight, self.bias, *settings)[0]
        return self._normalize(x, self._data_format, None)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Tree) -> Tree:
        if isinstance(layer, _BatchNormBase):
            synced = cls(
                layer._num_features, layer._momentum, layer._epsilon, data_format=layer._data_format
            )
            kept = ("weight", "bias", "_mean", "_variance", "_weight_attr", "_bias_attr", "_name")
            for name in kept:
                setattr(synced, name, getattr(layer, name))
            return synced
        for name, child in list(layer.named_children()):
            layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer


class LayerNorm(Layer):
    @also_taking(eps="epsilon")
    def __init__(
        self,
        normalized_shape: Sizes,
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: PlaceLike = None,
        dtype: DTypeLike = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._dtype, self._device = dtype or self._helper.get_default_dtype(), device
        self._normalized_shape, self._epsilon = list(integers(normalized_shape)), epsilon
        attrs = elementwise_affine and weight_attr, elementwise_affine and bias and bias_attr
        self._weight_attr, self._bias_attr = attrs
        width = math.prod(self._normalized_shape)
        self.weight, self.bias = _scale_and_bias(self, width, attrs, dtype, device)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return describe(normalized_shape=self._normalized_shape, epsilon=self._epsilon)


class GroupNorm(Layer):
    @also_taking(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: PlaceLike = None,
        dtype: DTypeLike = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._dtype, self._device = dtype or self._helper.get_default_dtype(), device
        self._num_groups, self._num_channels, self._epsilon = num_groups, num_channels, epsilon
        self._data_format = _four_letters(data_format)
        self._weight_attr, self._bias_attr = attrs = affine and weight_attr, affine and bias_attr
        self.weight, self.bias = _scale_and_bias(self, num_channels, attrs, dtype, device)
        for parameter in self.parameters() if composition() >= 2 else ():
            parameter.stop_gradient = parameter.optimize_attr["learning_rate"] == 0

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        return describe(
            num_groups=self._num_groups, num_channels=self._num_channels, epsilon=self._epsilon
        )


class _InstanceNormBase(Layer):
    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.scale, self.bias = _scale_and_bias(self, num_features, (weight_attr, bias_attr), None)

    def _check_input_dim(self, input: Tensor) -> None:
        expect(input.ndim in self._ranks, _wrong_rank(self._ranks, input), ValueError)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        return F.instance_norm(
            input,
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return describe(num_features=self._num_features, epsilon=self._epsilon)


class InstanceNorm1D(_InstanceNormBase):
    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


class InstanceNorm2D(_InstanceNormBase):
    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)
