"""Pooling as layers."""

from simamp.framework.keyword_aliases import also_taking
from simamp.framework.layers import describe
from simamp.framework.tensor import Tensor
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.functional.conv import PaddingLike, Sizes
from simamp.paddle.nn.layer.layers import Layer

__all__ = ["AdaptiveAvgPool1D", "AdaptiveAvgPool2D", "AvgPool2D", "MaxPool2D"]

_OutputSize = int | list[int | None] | tuple[int | None, ...]


class MaxPool2D(Layer):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.ksize, self.stride, self.padding = kernel_size, stride, padding
        self.return_mask, self.ceil_mode = return_mask, ceil_mode
        self.data_format, self.name = data_format, name

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        window = self.ksize, self.stride, self.padding
        return F.max_pool2d(x, *window, self.return_mask, self.ceil_mode, self.data_format)

    def extra_repr(self) -> str:
        return describe(kernel_size=self.ksize, stride=self.stride, padding=self.padding)


class AvgPool2D(Layer):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.ksize, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.exclusive, self.divisor = ceil_mode, exclusive, divisor_override
        self.data_format, self.name = data_format, name

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(x, *window, self.exclusive, self.divisor, self.data_format)

    def extra_repr(self) -> str:
        return describe(kernel_size=self.ksize, stride=self.stride, padding=self.padding)


class AdaptiveAvgPool1D(Layer):
    def __init__(self, output_size: int, name: str | None = None) -> None:
        super().__init__()
        self.output_size, self.name = output_size, name

    @also_taking(x="input")
    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)

    def extra_repr(self) -> str:
        return describe(output_size=self.output_size)


class AdaptiveAvgPool2D(Layer):
    def __init__(
        self, output_size: _OutputSize, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        self._output_size, self._data_format, self._name = output_size, data_format, name

    @property
    def output_size(self) -> _OutputSize:
        return self._output_size

    @output_size.setter
    def output_size(self, value: _OutputSize) -> None:
        self._output_size = value

    @also_taking(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self._output_size, self._data_format)

    def extra_repr(self) -> str:
        return describe(output_size=self._output_size)
