"""Building blocks of image models."""

from typing import Any

from simamp.paddle import nn


class ConvNormActivation(nn.Sequential):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Any = nn.BatchNorm2D,
        activation_layer: Any = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        padding = (kernel_size - 1) // 2 * dilation if padding is None else padding
        bias = norm_layer is None if bias is None else bias
        super().__init__(
            nn.Conv2D(
                in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias=bias
            ),
            *([] if norm_layer is None else [norm_layer(out_channels)]),
            *([] if activation_layer is None else [activation_layer()]),
        )
