"""Convolutions. The bias is never fused, so under O1 it is added in float32."""

import warnings
from collections.abc import Sequence

from simamp.framework.arguments import integers, pair
from simamp.framework.keyword_aliases import aliased
from simamp.framework.lacking import lacks
from simamp.framework.runtime import AmpLevel, runtime
from simamp.framework.tensor import Tensor, run
from simamp.ops import convolution as ops
from simamp.paddle.nn.functional.common import is_channels_last
from simamp.paddle.tensor import add, reshape

__all__ = ["_update_padding_nd", "conv2d", "conv2d_transpose"]

Sizes = int | Sequence[int]
PaddingLike = str | Sizes | Sequence[Sequence[int]]


def per_axis(sizes: object, axes: int) -> list[int]:
    values = list(integers(sizes))
    if len(values) not in (1, axes):
        raise ValueError(f"Expected one integer or {axes} of them, but got {sizes!r}.")
    return values if len(values) == axes else values * axes


def _update_padding_nd(
    padding: PaddingLike, channel_last: bool, num_dims: int
) -> tuple[list[int], str]:
    """One width for each axis, or two if any axis is uneven, and the name of the algorithm."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"Unknown padding: '{padding}'. It can only be 'SAME' or 'VALID'.")
        return [0] * num_dims, padding.upper()
    if isinstance(padding, list | tuple) and isinstance(padding[0], list | tuple):
        spatial = padding[1:-1] if channel_last else padding[2:]
        padding = [width for sides in spatial for width in pair(sides)]
    widths = list(integers(padding))
    if len(widths) != 2 * num_dims:
        return per_axis(widths, num_dims), "EXPLICIT"
    return widths[::2] if widths[::2] == widths[1::2] else widths, "EXPLICIT"


def parse_padding(padding: PaddingLike, channels_last: bool) -> ops.Padding:
    widths, algorithm = _update_padding_nd(padding, channels_last, 2)
    if algorithm == "SAME":
        return "SAME"
    half = len(widths) // 2
    return pair(widths[:half]), pair(widths[half:])


def _with_bias(y: Tensor, bias: Tensor | None, channels_last: bool) -> Tensor:
    if bias is None:
        return y
    return add(y, reshape(bias, [1, 1, 1, -1] if channels_last else [1, -1, 1, 1]))


def _channels(x: Tensor, channels_last: bool) -> int:
    if x.ndim != 4:
        raise ValueError(f"Input x should be 4D tensor, but received x with the shape of {x.shape}")
    return x.shape[-1 if channels_last else 1]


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
    kind = ops.DepthwiseConv2d if groups == _channels(x, last) != 1 else ops.Conv2d
    op = kind(
        pair(stride), parse_padding(padding, last), pair(dilation), groups, channels_last=last
    )
    result = run(op, x, weight)
    if x.dtype != weight.dtype and runtime().tracer._amp_level is AmpLevel.O0:
        warnings.warn(
            f"simamp widens conv2d's {weight.dtype} weight, "
            "as an example in Paddle's docs expects. "
            "Real Paddle raises here: call the layer under auto_cast.",
            stacklevel=2,
        )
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
    kind = ops.DepthwiseConv2dTranspose if depthwise else ops.Conv2dTranspose
    widths = parse_padding(padding, last)
    if isinstance(widths, str):  # Paddle pads as it would for a convolution of the same input.
        size = tuple(x.shape[1:3] if last else x.shape[2:])
        if -1 in size:
            lacks("conv2d_transpose with SAME padding on an image of dynamic size")
        widths, dilation = ops.same_padding(size, tuple(weight.shape[2:]), pair(stride)), 1
    settings = pair(stride), widths, pair(dilation), groups
    if output_size is not None:
        plain = kind(*settings, (0, 0), channels_last=last)
        smallest = plain.planar_shape(plain.infer(x._array, weight._array).shape)[2:]
        output_padding = [wanted - n for wanted, n in zip(pair(output_size), smallest, strict=True)]
    return _with_bias(
        run(kind(*settings, pair(output_padding), channels_last=last), x, weight), bias, last
    )
