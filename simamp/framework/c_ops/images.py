"""Convolution, pooling and resizing."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from simamp.framework.arguments import IntArray, integers, is_channels_last, named, pair
from simamp.framework.lacking import lacks
from simamp.framework.runtime import AmpLevel, runtime
from simamp.framework.tensor import Tensor, run
from simamp.ops import convolution as ops
from simamp.ops.interpolation import Interpolate
from simamp.ops.pooling import Pool2d

__all__ = [
    "bicubic_interp", "bilinear_interp", "conv2d", "conv2d_transpose", "depthwise_conv2d",
    "depthwise_conv2d_transpose", "linear_interp", "nearest_interp", "pool2d", "trilinear_interp",
]  # fmt: skip


def _padding(paddings: IntArray, algorithm: str) -> ops.Padding:
    """`paddings` has a width for each axis, or else one for each side of each."""
    if algorithm == "SAME":
        return "SAME"
    widths = (0, 0) if algorithm == "VALID" else integers(paddings)
    if len(widths) == 4:
        return pair(widths[:2]), pair(widths[2:])
    rows, columns = pair(widths)
    return (rows, rows), (columns, columns)


def _image_size(x: Tensor, channels_last: bool) -> tuple[int, ...]:
    return tuple(x.shape[1:-1] if channels_last else x.shape[2:])


def _convolved(op: ops.Conv2d, x: Tensor, weight: Tensor) -> Tensor:
    result = run(op, x, weight)
    if x.dtype != weight.dtype and runtime().tracer._amp_level is AmpLevel.O0:
        warnings.warn(
            f"simamp widens conv2d's {weight.dtype} weight, "
            "as an example in Paddle's docs expects. "
            "Real Paddle raises here: call the layer under auto_cast.",
            stacklevel=3,
        )
    return result


def conv2d(
    input: Tensor,
    filter: Tensor,
    strides: IntArray = (1, 1),
    paddings: IntArray = (0, 0),
    padding_algorithm: str = "EXPLICIT",
    dilations: IntArray = (1, 1),
    groups: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    settings = pair(strides), _padding(paddings, padding_algorithm), pair(dilations), groups
    op = ops.Conv2d(*settings, channels_last=is_channels_last(data_format))
    return _convolved(op, input, filter)


def depthwise_conv2d(
    input: Tensor,
    filter: Tensor,
    strides: IntArray = (1, 1),
    paddings: IntArray = (0, 0),
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: IntArray = (1, 1),
    data_format: str = "NCHW",
    *retired: object,
) -> Tensor:
    """Paddle's `conv1d` still passes four more arguments, which its C++ no longer reads."""
    settings = pair(strides), _padding(paddings, padding_algorithm), pair(dilations), groups
    op = ops.DepthwiseConv2d(*settings, channels_last=is_channels_last(data_format))
    return _convolved(op, input, filter)


def _transposed(name: str, kind: type[ops.Conv2dTranspose]) -> Callable[..., Tensor]:
    def function(
        x: Tensor,
        filter: Tensor,
        strides: IntArray = (1, 1),
        paddings: IntArray = (0, 0),
        output_padding: IntArray = (),
        output_size: IntArray = (),
        padding_algorithm: str = "EXPLICIT",
        groups: int = 1,
        dilations: IntArray = (1, 1),
        data_format: str = "NCHW",
    ) -> Tensor:
        last, widths = is_channels_last(data_format), _padding(paddings, padding_algorithm)
        if isinstance(widths, str):  # Paddle pads as it would for a convolution of the same input.
            size = _image_size(x, last)
            if -1 in size:
                lacks("conv2d_transpose with SAME padding on an image of dynamic size")
            widths, dilations = ops.same_padding(size, tuple(filter.shape[2:]), pair(strides)), 1
        settings = pair(strides), widths, pair(dilations), groups
        extra = pair(integers(output_padding) or 0)
        if wanted := integers(output_size):
            plain = kind(*settings, (0, 0), channels_last=last)
            smallest = plain.planar_shape(plain.infer(x._array, filter._array).shape)[2:]
            extra = pair([n - least for n, least in zip(pair(wanted), smallest, strict=True)])
        return run(kind(*settings, extra, channels_last=last), x, filter)

    return named(name, function)


conv2d_transpose = _transposed("conv2d_transpose", ops.Conv2dTranspose)
depthwise_conv2d_transpose = _transposed("depthwise_conv2d_transpose", ops.DepthwiseConv2dTranspose)


def pool2d(
    x: Tensor,
    kernel_size: IntArray,
    strides: IntArray,
    paddings: IntArray,
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
    pooling_type: str,
    global_pooling: bool,
    adaptive: bool,
    padding_algorithm: str,
) -> Tensor:
    if pooling_type not in ("max", "avg"):
        lacks(f"pool2d of the type {pooling_type!r}")
    last = is_channels_last(data_format)
    if global_pooling:
        kernel_size, adaptive = 1, True
    window = pair(kernel_size), pair(strides), _padding(paddings, padding_algorithm)
    op = Pool2d(pooling_type == "max", *window, adaptive, ceil_mode, exclusive, channels_last=last)
    return run(op, x)


def _interpolation(mode: str) -> Callable[..., Tensor]:
    def function(
        x: Tensor,
        out_size: Tensor | None,
        size_tensor: IntArray | None,
        scale_tensor: Tensor | None,
        data_format: str = "NCHW",
        out_d: int = 0,
        out_h: int = 0,
        out_w: int = 0,
        scale: Sequence[float] = (),
        interp_method: str = mode,
        align_corners: bool = True,
        align_mode: int = 1,
    ) -> Tensor:
        """The first that is given counts: a size in tensors, factors, or a size in numbers."""
        axes = x.ndim - 2
        size = integers(size_tensor) or integers(out_size)
        given = scale if scale_tensor is None else np.ravel(scale_tensor.tolist())
        factors = () if size else tuple(map(float, given)) * (axes if len(given) == 1 else 1)
        if not size and not factors:
            size = (out_d, out_h, out_w)[-axes:]
        centred = align_mode == 0 or interp_method == "bicubic"
        settings = size or None, factors or None, align_corners, centred
        op = Interpolate(interp_method, *settings, channels_last=is_channels_last(data_format))
        return run(op, x)

    return named(f"{mode}_interp", function)


nearest_interp = _interpolation("nearest")
linear_interp = _interpolation("linear")
bilinear_interp = _interpolation("bilinear")
trilinear_interp = _interpolation("trilinear")
bicubic_interp = _interpolation("bicubic")
