"""Convolving, resizing and warping images."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from simamp.engine.op import Spec
from simamp.framework.arguments import IntArray, integers, is_channels_last, named
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.lacking import lacks
from simamp.framework.runtime import AmpLevel, runtime
from simamp.framework.tensor import Tensor, run
from simamp.ops import convolution as ops
from simamp.ops.interpolation import Antialias, Interpolate
from simamp.ops.warping import AffineGrid, DeformableConv, GridSample

__all__ = [
    "affine_grid", "bicubic_interp", "bilinear_interp", "conv2d", "conv2d_transpose", "conv3d",
    "conv3d_transpose", "deformable_conv", "depthwise_conv2d", "depthwise_conv2d_bias",
    "depthwise_conv2d_transpose", "depthwise_conv3d_bias", "grid_sample", "interp_antialias",
    "linear_interp", "nearest_interp", "trilinear_interp",
]  # fmt: skip


def along(axes: int, sizes: IntArray) -> tuple[int, ...]:
    """A number for each axis, from as many or from one."""
    values = integers(sizes)
    if len(values) not in (1, axes):
        raise ValueError(f"Expected one integer or {axes} of them, but got {sizes!r}.")
    return values if len(values) == axes else values * axes


def padding_along(axes: int, paddings: IntArray, algorithm: str = "EXPLICIT") -> ops.Padding:
    """`paddings` has a width for each axis, or else one for each side of each."""
    if algorithm == "SAME":
        return "SAME"
    widths = (0,) if algorithm == "VALID" else integers(paddings)
    if len(widths) == 2 * axes:
        return tuple(zip(widths[::2], widths[1::2], strict=True))
    return tuple((width, width) for width in along(axes, widths))


def _sliding(
    axes: int, strides: IntArray, paddings: IntArray, algorithm: str, dilations: IntArray
) -> tuple[tuple[int, ...], ops.Padding, tuple[int, ...]]:
    return along(axes, strides), padding_along(axes, paddings, algorithm), along(axes, dilations)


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
    settings = *_sliding(2, strides, paddings, padding_algorithm, dilations), groups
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
    settings = *_sliding(2, strides, paddings, padding_algorithm, dilations), groups
    op = ops.DepthwiseConv2d(*settings, channels_last=is_channels_last(data_format))
    return _convolved(op, input, filter)


def conv3d(
    input: Tensor,
    filter: Tensor,
    strides: IntArray = 1,
    paddings: IntArray = 0,
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: IntArray = 1,
    data_format: str = "NCDHW",
) -> Tensor:
    settings = *_sliding(3, strides, paddings, padding_algorithm, dilations), groups
    return run(ops.Conv3d(*settings, channels_last=is_channels_last(data_format)), input, filter)


def _with_bias(kind: type[ops.DepthwiseConv2dBias], axes: int) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        filter: Tensor,
        bias: Tensor | None,
        strides: IntArray = 1,
        paddings: IntArray = 0,
        padding_algorithm: str = "EXPLICIT",
        groups: int = 1,
        dilations: IntArray = 1,
        data_format: str = "NCHW",
    ) -> Tensor:
        settings = *_sliding(axes, strides, paddings, padding_algorithm, dilations), groups
        op = kind(*settings, channels_last=is_channels_last(data_format))
        return run(op, input, filter, bias)

    return named(kind.name, function)


depthwise_conv2d_bias = _with_bias(ops.DepthwiseConv2dBias, 2)
depthwise_conv3d_bias = _with_bias(ops.DepthwiseConv3dBias, 3)


def deformable_conv(
    x: Tensor,
    offset: Tensor,
    filter: Tensor,
    mask: Tensor | None,
    strides: IntArray,
    paddings: IntArray,
    dilations: IntArray,
    deformable_groups: int,
    groups: int,
    im2col_step: int,
) -> Tensor:
    settings = *_sliding(2, strides, paddings, "EXPLICIT", dilations), groups, deformable_groups
    return run(DeformableConv(*settings), x, offset, filter, mask)


def _transposed(kind: type[ops.Conv2dTranspose], axes: int) -> Callable[..., Tensor]:
    def function(
        x: Tensor,
        filter: Tensor,
        strides: IntArray = 1,
        paddings: IntArray = 0,
        output_padding: IntArray = (),
        output_size: IntArray = (),
        padding_algorithm: str = "EXPLICIT",
        groups: int = 1,
        dilations: IntArray = 1,
        data_format: str = "NCHW",
    ) -> Tensor:
        last = is_channels_last(data_format)
        stride, widths, dilation = _sliding(axes, strides, paddings, padding_algorithm, dilations)
        if isinstance(widths, str):  # Paddle pads as it would for a convolution of the same input.
            size = _image_size(x, last)
            if -1 in size:
                lacks(f"{kind.name} with SAME padding on an image of dynamic size")
            widths, dilation = ops.same_padding(size, tuple(filter.shape[2:]), stride), (1,) * axes
        settings = stride, widths, dilation, groups
        extra = along(axes, integers(output_padding) or 0)
        if wanted := integers(output_size):
            plain = kind(*settings, (0,) * axes, channels_last=last)
            as_cast = Spec(x._array.shape, filter._array.dtype)  # Autocast has not run yet.
            smallest = plain.planar_shape(plain.infer(as_cast, filter._array).shape)[2:]
            extra = tuple(n - least for n, least in zip(along(axes, wanted), smallest, strict=True))
        return run(kind(*settings, extra, channels_last=last), x, filter)

    return named(kind.name, function)


conv2d_transpose = _transposed(ops.Conv2dTranspose, 2)
conv3d_transpose = _transposed(ops.Conv3dTranspose, 3)
depthwise_conv2d_transpose = _transposed(ops.DepthwiseConv2dTranspose, 2)


def _interpolation(
    name: str, mode: str, kind: type[Interpolate] = Interpolate
) -> Callable[..., Tensor]:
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
        op = kind(interp_method, *settings, channels_last=is_channels_last(data_format))
        return run(op, x)

    return named(name, function)


nearest_interp = _interpolation("nearest_interp", "nearest")
linear_interp = _interpolation("linear_interp", "linear")
bilinear_interp = _interpolation("bilinear_interp", "bilinear")
trilinear_interp = _interpolation("trilinear_interp", "trilinear")
bicubic_interp = _interpolation("bicubic_interp", "bicubic")
interp_antialias = _interpolation("interp_antialias", "bilinear", Antialias)


@also_taking(input="x")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    return run(GridSample(mode, padding_mode, align_corners), x, grid)


def affine_grid(input: Tensor, output_shape: IntArray = (), align_corners: bool = True) -> Tensor:
    return run(AffineGrid(integers(output_shape)[2:], align_corners), input)
