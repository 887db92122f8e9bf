"""Convolution layers."""

import math

from simamp.framework.arguments import is_channels_last
from simamp.framework.dtypes import DTypeLike
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.layers import describe
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.places import PlaceLike
from simamp.framework.tensor import Tensor
from simamp.paddle.base.core import is_compiled_with_cuda, is_compiled_with_rocm
from simamp.paddle.base.param_attr import AttrLike
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.functional.conv import PaddingLike, Sizes, _update_padding_nd, per_axis
from simamp.paddle.nn.initializer import Normal
from simamp.paddle.nn.layer.layers import Layer

__all__ = ["Conv1D", "Conv2D", "Conv2DTranspose", "_ConvNd"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


def _check_padding_mode(mode: str, padding: PaddingLike) -> None:
    if mode not in _PADDING_MODES:
        paddle_rejects(ValueError(f"padding_mode must be one of {_PADDING_MODES}, not {mode!r}."))
    elif mode != "zeros" and not isinstance(padding, int):
        paddle_rejects(TypeError(f"with padding_mode {mode!r}, type of padding must be int."))


class _ConvNd(Layer):
    """The settings and parameters of a convolution over `dims` axes."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        transposed: bool,
        dims: int,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        padding_mode: str = "zeros",
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        device: PlaceLike = None,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__(dtype=dtype)
        if in_channels % groups and not transposed:
            raise ValueError("in_channels must be divisible by groups.")
        _check_padding_mode(padding_mode, padding)
        last = is_channels_last(data_format)
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = per_axis(kernel_size, dims)
        self._stride, self._dilation = per_axis(stride, dims), per_axis(dilation, dims)
        self._data_format, self._channel_dim = data_format, len(data_format) - 1 if last else 1
        self._param_attr, self._bias_attr, self._device = weight_attr, bias_attr, device

        self._padding, self._padding_mode = padding, padding_mode
        self.output_padding = output_padding
        pads_first = padding_mode != "zeros" and not transposed
        if pads_first:
            widths = reversed(per_axis(padding, dims))
            self._reversed_padding_repeated_twice = [n for width in widths for n in (width, width)]
        if pads_first or dims > 1:
            left = 0 if pads_first else padding
            self._updated_padding, self._padding_algorithm = _update_padding_nd(left, last, dims)

        depthwise = dims == 2 and groups == in_channels != 1 and out_channels % groups == 0
        self._op_type = "depthwise_conv2d" if depthwise else f"conv{dims}d"
        self._use_cudnn = is_compiled_with_rocm() if depthwise else is_compiled_with_cuda()

        if transposed:
            shape, spread = [in_channels, out_channels // groups, *self._kernel_size], None
        else:
            shape = [out_channels, in_channels // groups, *self._kernel_size]
            spread = Normal(0.0, math.sqrt(2 / (math.prod(self._kernel_size) * in_channels)))
        self.weight = self.create_parameter(shape, weight_attr, dtype, False, spread, device)
        self.bias = self.create_parameter([out_channels], bias_attr, dtype, True, None, device)

    def extra_repr(self) -> str:
        ones = [1] * len(self._kernel_size)
        settings_and_defaults = {
            "kernel_size": (self._kernel_size, None),
            "stride": (self._stride, ones),
            "padding": (self._padding, 0),
            "padding_mode": (self._padding_mode, "zeros"),
            "output_padding": (self.output_padding, 0),
            "dilation": (self._dilation, ones),
            "groups": (self._groups, 1),
            "data_format": (self._data_format, None),
        }
        shown = {key: now for key, (now, usual) in settings_and_defaults.items() if now != usual}
        return f"{self._in_channels}, {self._out_channels}, {describe(**shown)}"


class Conv1D(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike = None,
        dtype: DTypeLike = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            transposed=False,
            dims=1,
            stride=stride,
            padding=padding,
            padding_mode=padding_mode,
            dilation=dilation,
            groups=groups,
            weight_attr=weight_attr,
            bias_attr=False if bias is False else bias_attr,
            data_format=data_format,
            device=device,
            dtype=dtype,
        )

    @also_taking(input="x")
    def forward(self, x: Tensor) -> Tensor:
        if self._padding_mode != "zeros":
            widths = self._reversed_padding_repeated_twice
            x = F.pad(x, widths, self._padding_mode, data_format=self._data_format)
        padding = self._padding if self._padding_mode == "zeros" else 0
        settings = self._stride, padding, self._dilation, self._groups, self._data_format
        return F.conv1d(x, self.weight, self.bias, *settings)


class Conv2D(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike = None,
        dtype: DTypeLike = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            transposed=False,
            dims=2,
            stride=stride,
            padding=padding,
            padding_mode=padding_mode,
            dilation=dilation,
            groups=groups,
            weight_attr=weight_attr,
            bias_attr=False if bias is False else bias_attr,
            data_format=data_format,
            device=device,
            dtype=dtype,
        )

    @also_taking(input="x")
    def forward(self, x: Tensor) -> Tensor:
        if self._padding_mode != "zeros":
            widths = self._reversed_padding_repeated_twice
            x = F.pad(x, widths, self._padding_mode, data_format=self._data_format)
        is_explicit = self._padding_algorithm == "EXPLICIT"
        return F.conv2d(
            x,
            self.weight,
            self.bias,
            self._stride,
            self._updated_padding if is_explicit else self._padding_algorithm,
            self._dilation,
            self._groups,
            self._data_format,
        )


class Conv2DTranspose(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            transposed=True,
            dims=2,
            stride=stride,
            padding=padding,
            output_padding=output_padding,
            dilation=dilation,
            groups=groups,
            weight_attr=weight_attr,
            bias_attr=bias_attr,
            data_format=data_format,
        )

    def forward(self, x: Tensor, output_size: Sizes | None = None) -> Tensor:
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
