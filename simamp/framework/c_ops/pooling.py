"""Pooling and unpooling."""

import math
from collections.abc import Callable

from simamp.framework.arguments import IntArray, integers, is_channels_last, named
from simamp.framework.c_ops.images import along, padding_along
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, run
from simamp.ops import pooling as ops

__all__ = [
    "fractional_max_pool2d", "fractional_max_pool3d", "lp_pool2d", "max_pool2d_with_index",
    "max_pool3d_with_index", "pool2d", "pool3d", "unpool", "unpool3d",
]  # fmt: skip

WithMask = tuple[Tensor, Tensor]


def _pooling(kind: type[ops.Pool2d], axes: int) -> Callable[..., Tensor]:
    def function(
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
            lacks(f"{kind.name} of the type {pooling_type!r}")
        if global_pooling:
            kernel_size, adaptive = 1, True
        padding = padding_along(axes, paddings, padding_algorithm)
        window = along(axes, kernel_size), along(axes, strides), padding, adaptive, ceil_mode
        last = is_channels_last(data_format)
        return run(kind(pooling_type == "max", *window, exclusive, channels_last=last), x)

    return named(kind.name, function)


pool2d = _pooling(ops.Pool2d, 2)
pool3d = _pooling(ops.Pool3d, 3)


def lp_pool2d(
    x: Tensor,
    kernel_size: IntArray,
    strides: IntArray = 1,
    paddings: IntArray = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    pooling_type: str = "",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
    norm_type: float = 0.0,
) -> Tensor:
    if not norm_type:
        raise ValueError("(InvalidArgument) lp_pool2d: norm_type must not be 0.")
    if global_pooling:
        kernel_size, adaptive = 1, True
    window = along(2, kernel_size), along(2, strides), padding_along(2, paddings, padding_algorithm)
    is_max, last = norm_type == math.inf, is_channels_last(data_format)
    op = ops.LpPool2d(is_max, *window, adaptive, ceil_mode, norm=norm_type, channels_last=last)
    return run(op, x)


def _with_index(kind: type[ops.MaxPool2dWithIndex], axes: int) -> Callable[..., WithMask]:
    def function(
        x: Tensor,
        kernel_size: IntArray,
        strides: IntArray = 1,
        paddings: IntArray = 0,
        global_pooling: bool = False,
        adaptive: bool = False,
        ceil_mode: bool = False,
    ) -> WithMask:
        if global_pooling:
            kernel_size, adaptive = 1, True
        window = along(axes, kernel_size), along(axes, strides)
        padding = padding_along(axes, along(axes, paddings))
        pooled, mask = run.outputs(kind(True, *window, padding, adaptive, ceil_mode), x)
        return pooled, mask

    return named(kind.name, function)


max_pool2d_with_index = _with_index(ops.MaxPool2dWithIndex, 2)
max_pool3d_with_index = _with_index(ops.MaxPool3dWithIndex, 3)


def _fractional(kind: type[ops.FractionalMaxPool2d], axes: int) -> Callable[..., WithMask]:
    def function(
        x: Tensor,
        output_size: IntArray,
        kernel_size: IntArray = 0,
        random_u: float = 0.0,
        return_mask: bool = True,
    ) -> WithMask:
        machine = current_machine()
        phase = random_u or machine.mode.draw(machine)
        op = kind(True, along(axes, output_size), window=along(axes, kernel_size), phase=phase)
        pooled, mask = run.outputs(op, x)
        return pooled, mask

    return named(kind.name, function)


fractional_max_pool2d = _fractional(ops.FractionalMaxPool2d, 2)
fractional_max_pool3d = _fractional(ops.FractionalMaxPool3d, 3)


def _unpooling(kind: type[ops.Unpool]) -> Callable[..., Tensor]:
    def function(
        x: Tensor,
        indices: Tensor,
        ksize: IntArray,
        strides: IntArray,
        paddings: IntArray,
        output_size: IntArray,
        data_format: str,
    ) -> Tensor:
        return run(kind(integers(output_size)), x, indices)

    return named(kind.name, function)


unpool = _unpooling(ops.Unpool)
unpool3d = _unpooling(ops.Unpool3d)
