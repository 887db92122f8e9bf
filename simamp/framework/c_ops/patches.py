"""Cutting images into patches, and shuffling their pixels, channels and frames."""

from simamp.framework.arguments import IntArray, integers, is_channels_last, pair
from simamp.framework.tensor import Tensor, run
from simamp.ops import patches as ops
from simamp.ops.convolution import Widths

__all__ = [
    "channel_shuffle", "fold", "pixel_shuffle", "pixel_unshuffle", "temporal_shift", "unfold",
]  # fmt: skip


def _widths(paddings: IntArray) -> Widths:
    top, left, bottom, right = integers(paddings)
    return (top, bottom), (left, right)


def unfold(
    x: Tensor, kernel_sizes: IntArray, strides: IntArray, paddings: IntArray, dilations: IntArray
) -> Tensor:
    return run(ops.Unfold(pair(strides), _widths(paddings), pair(dilations), pair(kernel_sizes)), x)


def fold(
    x: Tensor,
    output_sizes: IntArray,
    kernel_sizes: IntArray,
    strides: IntArray,
    paddings: IntArray,
    dilations: IntArray,
) -> Tensor:
    window = pair(strides), _widths(paddings), pair(dilations), pair(kernel_sizes)
    return run(ops.Fold(*window, pair(output_sizes)), x)


def pixel_shuffle(x: Tensor, upscale_factor: int = 1, data_format: str = "NCHW") -> Tensor:
    return run(ops.PixelShuffle(upscale_factor, channels_last=is_channels_last(data_format)), x)


def pixel_unshuffle(x: Tensor, downscale_factor: int = 1, data_format: str = "NCHW") -> Tensor:
    return run(ops.PixelUnshuffle(downscale_factor, channels_last=is_channels_last(data_format)), x)


def channel_shuffle(x: Tensor, groups: int, data_format: str = "NCHW") -> Tensor:
    return run(ops.ChannelShuffle(groups, channels_last=is_channels_last(data_format)), x)


def temporal_shift(
    x: Tensor, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW"
) -> Tensor:
    op = ops.TemporalShift(seg_num, shift_ratio, channels_last=is_channels_last(data_format))
    return run(op, x)
