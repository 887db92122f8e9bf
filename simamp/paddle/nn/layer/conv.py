"""Convolution layers."""

import math
from typing import Any

from simamp.framework.arguments import pair
from simamp.framework.dtypes import DTypeLike
from simamp.framework.tensor import Tensor
from simamp.paddle.framework import get_default_dtype
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.initializer import Normal
from simamp.paddle.nn.layer.layers import Layer


class Conv2D(Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: DTypeLike = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(dtype=dtype or get_default_dtype())
        if in_channels % groups:
            raise ValueError("in_channels must be divisible by groups.")
        self._in_channels, self._out_channels = in_channels, out_channels
        self._kernel_size, self._stride, self._padding = list(pair(kernel_size)), stride, padding
        self._dilation, self._groups = dilation, groups
        self._padding_mode, self._data_format = padding_mode, data_format
        shape = [out_channels, in_channels // groups, *self._kernel_size]
        spread = Normal(0.0, math.sqrt(2 / (math.prod(self._kernel_size) * in_channels)))
        self.weight = self.create_parameter(shape, weight_attr, self._dtype, False, spread, device)
        self.bias = self.create_parameter(
            [out_channels], bias and bias_attr, self._dtype, True, None, device
        )

    def forward(self, x: Tensor) -> Tensor:
        padding = self._padding
        if self._padding_mode != "zeros":
            rows, columns = pair(padding)
            widths = [columns, columns, rows, rows]
            x, padding = F.pad(x, widths, self._padding_mode, data_format=self._data_format), 0
        return F.conv2d(
            x,
            self.weight,
            self.bias,
            self._stride,
            padding,
            self._dilation,
            self._groups,
            self._data_format,
        )


class Conv2DTranspose(Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._stride, self._padding, self.output_padding = stride, padding, output_padding
        self._dilation, self._groups, self._data_format = dilation, groups, data_format
        shape = [in_channels, out_channels // groups, *pair(kernel_size)]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, output_size: Any = None) -> Tensor:
        return F.conv2d_transpose(
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            self.output_padding if output_size is None else 0,
            self._dilation,
            self._groups,
            output_size,
            self._data_format,
        )
