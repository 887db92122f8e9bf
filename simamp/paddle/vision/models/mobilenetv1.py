"""MobileNet V1 (Howard et al., 2017)."""

from typing import Unpack

from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle import nn
from simamp.paddle.vision.models._utils import HeadOptions
from simamp.paddle.vision.ops import ConvNormActivation

__all__ = ["DepthwiseSeparable", "MobileNetV1", "mobilenet_v1"]

#: Each block's channels and stride.
_BLOCKS = {
    "conv2_1": (64, 1), "conv2_2": (128, 2), "conv3_1": (128, 1), "conv3_2": (256, 2),
    "conv4_1": (256, 1), "conv4_2": (512, 2), **{f"conv5_{n}": (512, 1) for n in range(1, 6)},
    "conv5_6": (1024, 2), "conv6": (1024, 1),
}  # fmt: skip


class DepthwiseSeparable(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels1: int,
        out_channels2: int,
        num_groups: int,
        stride: int,
        scale: float,
    ) -> None:
        super().__init__()
        hidden, outputs, groups = (
            int(n * scale) for n in (out_channels1, out_channels2, num_groups)
        )
        self._depthwise_conv = ConvNormActivation(in_channels, hidden, 3, stride, groups=groups)
        self._pointwise_conv = ConvNormActivation(hidden, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self._pointwise_conv(self._depthwise_conv(x))


class MobileNetV1(nn.Layer):
    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        width = 32
        self.conv1 = ConvNormActivation(3, int(width * scale), 3, 2)
        self.dwsl = []
        for name, (wider, stride) in _BLOCKS.items():
            block = DepthwiseSeparable(int(width * scale), width, wider, width, stride, scale)
            self.dwsl.append(self.add_sublayer(name, block))
            width = wider
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(int(width * scale), num_classes)

    def forward(self, x: Tensor) -> Tensor:
        for layer in (self.conv1, *self.dwsl):
            x = layer(x)
        x = self.pool2d_avg(x) if self.with_pool else x
        return self.fc(x.flatten(1)) if self.num_classes > 0 else x


def mobilenet_v1(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Unpack[HeadOptions]
) -> MobileNetV1:
    refuse("vision.models.mobilenet_v1", pretrained=pretrained)
    return MobileNetV1(scale, **kwargs)
