"""Layers as functions, which make their own parameters."""

import itertools
import math
from collections.abc import Sequence

from simamp.framework.runtime import unique_name
from simamp.framework.tensor import Tensor
from simamp.paddle import nn
from simamp.paddle.base.layer_helper_base import LayerHelperBase
from simamp.paddle.base.param_attr import ParamAttr
from simamp.paddle.nn import functional as F
from simamp.paddle.tensor import add, add_n, flatten, matmul

__all__ = ["batch_norm", "conv2d", "fc"]

_Attr = ParamAttr | str | bool | None
_Sizes = int | Sequence[int]


def _activated(x: Tensor, activation: str | None) -> Tensor:
    return x if activation is None else getattr(F, activation)(x)


def _features(x: Tensor, first: int) -> int:
    try:
        return int(math.prod(x._array.shape[first:]))
    except TypeError:  # Paddle multiplies by each -1, which suits an image that ends up 1 x 1.
        return math.prod(x.shape[first:])


def _as_rows(x: Tensor, first: int) -> Tensor:
    return x if first == x.ndim - 1 else flatten(x, first)


def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: _Attr | list[_Attr] | tuple[_Attr, ...] = None,
    bias_attr: _Attr = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Each of several inputs has a weight of its own, and their products are added."""
    helper = LayerHelperBase(name or unique_name("fc"), "fc")
    inputs = [x] if isinstance(x, Tensor) else x
    attrs = list(weight_attr) if isinstance(weight_attr, list | tuple) else [weight_attr]
    if len(attrs) not in (1, len(inputs)):
        raise ValueError(f"parameter number mismatch: {len(attrs)} for {len(inputs)} inputs.")
    weights = [
        helper.create_parameter(attr, [_features(x, num_flatten_dims % x.ndim), size], x.dtype)
        for x, attr in zip(inputs, itertools.cycle(attrs))
    ]
    bias = helper.create_parameter(bias_attr, [size], inputs[0].dtype, is_bias=True)
    products = [
        matmul(_as_rows(x, num_flatten_dims % x.ndim), weight)
        for x, weight in zip(inputs, weights, strict=True)
    ]
    product = products[0] if len(products) == 1 else add_n(products)
    return _activated(product if bias is None else add(product, bias), activation)


def conv2d(
    input: Tensor,
    num_filters: int,
    filter_size: _Sizes,
    stride: _Sizes = 1,
    padding: _Sizes | str = 0,
    dilation: _Sizes = 1,
    groups: int | None = None,
    param_attr: _Attr = None,
    bias_attr: _Attr = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    channels = input.shape[-1 if data_format == "NHWC" else 1]
    layer = nn.Conv2D(
        channels,
        num_filters,
        filter_size,
        stride,
        padding,
        dilation,
        groups or 1,
        weight_attr=param_attr,
        bias_attr=bias_attr,
        data_format=data_format,
    )
    return _activated(layer(input), act)


def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: _Attr = None,
    bias_attr: _Attr = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    layer = nn.BatchNorm(
        input.shape[-1 if data_layout == "NHWC" else 1],
        act,
        momentum=momentum,
        epsilon=epsilon,
        param_attr=param_attr,
        bias_attr=bias_attr,
        data_layout=data_layout,
        moving_mean_name=moving_mean_name,
        moving_variance_name=moving_variance_name,
        use_global_stats=use_global_stats or is_test,
    )
    return layer(input)
