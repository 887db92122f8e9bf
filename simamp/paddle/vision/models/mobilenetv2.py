"""MobileNet V2 (Sandler et al., 2018)."""

from functools import partial
from typing import Unpack

from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle import nn
from simamp.paddle.vision.models._utils import HeadOptions, LayerMaker, _make_divisible
from simamp.paddle.vision.ops import ConvNormActivation

__all__ = ["InvertedResidual", "MobileNetV2", "mobilenet_v2"]

#: Expansion, channels, repeats and first stride.
_STAGES = [
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
]  # fmt: skip

_unit = partial(ConvNormActivation, activation_layer=nn.ReLU6)


class InvertedResidual(nn.Layer):
    def __init__(
        self,
        inp: int,
        oup: int,
        stride: int,
        expand_ratio: float,
        norm_layer: LayerMaker = nn.BatchNorm2D,
    ) -> None:
        super().__init__()
        self.stride, self.use_res_connect = stride, stride == 1 and inp == oup
        hidden = round(inp * expand_ratio)
        self.conv = nn.Sequential(
            *([] if expand_ratio == 1 else [_unit(inp, hidden, 1, norm_layer=norm_layer)]),
            _unit(hidden, hidden, stride=stride, groups=hidden, norm_layer=norm_layer),
            nn.Conv2D(hidden, oup, 1, bias_attr=False),
            norm_layer(oup),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Layer):
    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.last_channel = _make_divisible(1280 * max(1.0, scale))
        channels = _make_divisible(32 * scale)
        features: list[nn.Layer] = [_unit(3, channels, stride=2)]
        for expansion, width, repeats, first_stride in _STAGES:
            outputs = _make_divisible(width * scale)
            for stride in [first_stride, *[1] * (repeats - 1)]:
                features.append(InvertedResidual(channels, outputs, stride, expansion))
                channels = outputs
        self.features = nn.Sequential(*features, _unit(channels, self.last_channel, 1))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)
            )

    def forward(self, x: Tensor) -> Tensor:
        x = self.features(x)
        x = self.pool2d_avg(x) if self.with_pool else x
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


def mobilenet_v2(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Unpack[HeadOptions]
) -> MobileNetV2:
    refuse("vision.models.mobilenet_v2", pretrained=pretrained)
    return MobileNetV2(scale, **kwargs)
