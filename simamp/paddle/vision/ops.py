"""Building blocks of image models."""

from collections.abc import Callable

from simamp.paddle import nn

__all__ = ["ConvNormActivation"]


class ConvNormActivation(nn.Sequential):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 1,
        padding: int | str | None = None,
        groups: int = 1,
        norm_layer: Callable[..., nn.Layer] | None = nn.BatchNorm2D,
        activation_layer: Callable[..., nn.Layer] | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        padding = (kernel_size - 1) // 2 * dilation if padding is None else padding
        bias = norm_layer is None if bias is None else bias
        window = kernel_size, stride, padding, dilation
        super().__init__(
            nn.Conv2D(in_channels, out_channels, *window, groups, bias_attr=bias),
            *([] if norm_layer is None else [norm_layer(out_channels)]),
            *([] if activation_layer is None else [activation_layer()]),
        )
