"""Pooling."""

import math

from simamp.framework.arguments import is_channels_last, pair
from simamp.framework.keyword_aliases import aliased
from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops
from simamp.paddle.nn.functional import conv
from simamp.paddle.nn.functional.conv import PaddingLike, Sizes
from simamp.paddle.tensor import squeeze, unsqueeze

__all__ = ["adaptive_avg_pool1d", "adaptive_avg_pool2d", "avg_pool2d", "max_pool2d"]


def _pool(
    x: Tensor,
    kind: str,
    kernel: Sizes,
    stride: Sizes | None,
    padding: PaddingLike,
    data_format: str,
    *,
    ceil_mode: bool = False,
    exclusive: bool = True,
    adaptive: bool = False,
) -> Tensor:
    widths, algorithm = conv._update_padding_nd(padding, is_channels_last(data_format), 2)
    window = kernel, kernel if stride is None else stride, widths, ceil_mode, exclusive
    return _C_ops.pool2d(x, *window, data_format, kind, False, adaptive, algorithm)


def max_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    if not return_mask:
        return _pool(x, "max", kernel_size, stride, padding, data_format, ceil_mode=ceil_mode)
    if is_channels_last(data_format):
        raise ValueError("With return_mask, data_format must be 'NCHW'.")
    widths, _ = conv._update_padding_nd(padding, False, 2)
    window = kernel_size, kernel_size if stride is None else stride, widths
    return _C_ops.max_pool2d_with_index(x, *window, False, False, ceil_mode)


def avg_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    result = _pool(
        x,
        "avg",
        kernel_size,
        stride,
        padding,
        data_format,
        ceil_mode=ceil_mode,
        exclusive=exclusive,
    )
    return (
        result
        if divisor_override is None
        else result * math.prod(pair(kernel_size)) / divisor_override
    )


@aliased
def adaptive_avg_pool2d(
    x: Tensor,
    output_size: int | list[int | None] | tuple[int | None, ...],
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    if not isinstance(output_size, list | tuple):
        return _pool(x, "avg", output_size, 1, 0, data_format, adaptive=True)
    size = x.shape[1:3] if is_channels_last(data_format) else x.shape[2:]
    kept = [n if wanted is None else wanted for wanted, n in zip(output_size, size, strict=True)]
    return _pool(x, "avg", kept, 1, 0, data_format, adaptive=True)


@aliased
def adaptive_avg_pool1d(x: Tensor, output_size: int, name: str | None = None) -> Tensor:
    return squeeze(adaptive_avg_pool2d(unsqueeze(x, 2), [1, output_size]), 2)
