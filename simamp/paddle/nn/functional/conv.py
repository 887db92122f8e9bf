"""Convolutions. The bias is never fused, so under O1 it is added in float32."""

from collections.abc import Sequence
from typing import Any

from simamp.arithmetic.formats import FLOAT16
from simamp.framework.arguments import as_dtype, integers, is_channels_last, pair
from simamp.framework.keyword_aliases import aliased
from simamp.framework.places import current_place
from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops
from simamp.paddle.base.core import is_compiled_with_cuda
from simamp.paddle.tensor import add, assign, reshape, squeeze, unsqueeze

__all__ = ["_update_padding_nd", "conv1d", "conv2d", "conv2d_transpose"]

Sizes = int | Sequence[int]
PaddingLike = str | Sizes | Sequence[Sequence[int]]


def per_axis(sizes: Any, axes: int) -> list[int]:
    values = list(integers(sizes))
    if len(values) not in (1, axes):
        raise ValueError(f"Expected one integer or {axes} of them, but got {sizes!r}.")
    return values if len(values) == axes else values * axes


def _widths(padding: Any, channel_last: bool) -> list[int]:
    """From plain integers, or from a pair for each axis of the input."""
    if isinstance(padding, list | tuple) and isinstance(padding[0], list | tuple):
        spatial = padding[1:-1] if channel_last else padding[2:]
        return [width for sides in spatial for width in pair(sides)]
    return list(integers(padding))


def _update_padding_nd(
    padding: PaddingLike, channel_last: bool, num_dims: int
) -> tuple[list[int], str]:
    """One width for each axis, or two if any axis is uneven, and the name of the algorithm."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"Unknown padding: '{padding}'. It can only be 'SAME' or 'VALID'.")
        return [0] * num_dims, padding.upper()
    widths = _widths(padding, channel_last)
    if len(widths) != 2 * num_dims:
        return per_axis(widths, num_dims), "EXPLICIT"
    return widths[::2] if widths[::2] == widths[1::2] else widths, "EXPLICIT"


def _with_bias(y: Tensor, bias: Tensor | None, channels_last: bool) -> Tensor:
    if bias is None:
        return y
    return add(y, reshape(bias, [1, 1, 1, -1] if channels_last else [1, -1, 1, 1]))


def _channels(x: Tensor, channels_last: bool) -> int:
    if x.ndim != 4:
        raise ValueError(f"Input x should be 4D tensor, but received x with the shape of {x.shape}")
    return x.shape[-1 if channels_last else 1]


@aliased
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """A convolution of images that are one row high."""
    if data_format not in ("NCL", "NLC"):
        raise ValueError(f"data_format should be 'NCL' or 'NLC', not {data_format!r}.")
    if x.ndim != 3:
        raise ValueError(f"Input x should be 3D tensor, but received x with the shape of {x.shape}")
    last = data_format == "NLC"
    layout, row_axis = ("NHWC", -3) if last else ("NCHW", -2)
    widths, algorithm = _update_padding_nd(padding, last, 1)
    window = [1, *per_axis(stride, 1)], [0] * len(widths) + widths, algorithm
    dilations = [1, *per_axis(dilation, 1)]

    # On the host, Paddle widens float16 parameters to the input's dtype, and narrows the result.
    def is_widened(parameter: Tensor | None) -> bool:
        on_host = current_place().is_cpu_place()
        return on_host and parameter is not None and parameter._array.dtype == FLOAT16

    narrows = is_widened(weight) or is_widened(bias)
    weight = as_dtype(weight, x.dtype) if is_widened(weight) else weight
    bias = as_dtype(bias, x.dtype) if bias is not None and is_widened(bias) else bias

    filters, images = unsqueeze(assign(weight), [-2]), unsqueeze(x, [row_axis])
    if is_compiled_with_cuda() and groups == _channels(images, last) != 1:
        y = _C_ops.depthwise_conv2d(images, filters, *window, groups, dilations, layout)
    else:
        y = _C_ops.conv2d(images, filters, *window, dilations, groups, layout)
    if bias is not None:
        y = add(y, bias if last else reshape(bias, [1, *bias.shape, 1, 1]))
    return as_dtype(squeeze(y, [row_axis]), "float16" if narrows else None)


@aliased
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    last = is_channels_last(data_format)
    geometry = x, weight, stride, *_update_padding_nd(padding, last, 2)
    if groups == _channels(x, last) != 1:
        result = _C_ops.depthwise_conv2d(*geometry, groups, dilation, data_format)
    else:
        result = _C_ops.conv2d(*geometry, dilation, groups, data_format)
    return _with_bias(result, bias, last)


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    output_size: Sizes | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    last = is_channels_last(data_format)
    depthwise = groups == _channels(x, last) != 1 and weight.shape[1] == 1
    op = _C_ops.depthwise_conv2d_transpose if depthwise else _C_ops.conv2d_transpose
    widths, algorithm = _update_padding_nd(padding, last, 2)
    settings = stride, widths, output_padding, output_size, algorithm, groups, dilation
    return _with_bias(op(x, weight, *settings, data_format), bias, last)
