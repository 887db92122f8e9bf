"""MobileNet V3 (Howard et al., 2019)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Unpack

from simamp.framework.lacking import refuse
from simamp.framework.runtime import composition
from simamp.framework.tensor import Tensor
from simamp.paddle import nn
from simamp.paddle.nn import functional as F
from simamp.paddle.vision.models._utils import HeadOptions, LayerMaker, _make_divisible
from simamp.paddle.vision.ops import ConvNormActivation

__all__ = [
    "InvertedResidual", "InvertedResidualConfig", "MobileNetV3", "MobileNetV3Large",
    "MobileNetV3Small", "mobilenet_v3_large", "mobilenet_v3_small",
]  # fmt: skip

# Kernel, expanded channels, channels, squeeze-and-excitation, hard swish and stride.
_SMALL = [
    (3, 16, 16, 1, 0, 2), (3, 72, 24, 0, 0, 2), (3, 88, 24, 0, 0, 1), (5, 96, 40, 1, 1, 2),
    (5, 240, 40, 1, 1, 1), (5, 240, 40, 1, 1, 1), (5, 120, 48, 1, 1, 1), (5, 144, 48, 1, 1, 1),
    (5, 288, 96, 1, 1, 2), (5, 576, 96, 1, 1, 1), (5, 576, 96, 1, 1, 1),
]  # fmt: skip
_LARGE = [
    (3, 16, 16, 0, 0, 1), (3, 64, 24, 0, 0, 2), (3, 72, 24, 0, 0, 1), (5, 72, 40, 1, 0, 2),
    (5, 120, 40, 1, 0, 1), (5, 120, 40, 1, 0, 1), (3, 240, 80, 0, 1, 2), (3, 200, 80, 0, 1, 1),
    (3, 184, 80, 0, 1, 1), (3, 184, 80, 0, 1, 1), (3, 480, 112, 1, 1, 1), (3, 672, 112, 1, 1, 1),
    (5, 672, 160, 1, 1, 2), (5, 960, 160, 1, 1, 1), (5, 960, 160, 1, 1, 1),
]  # fmt: skip
_ACTIVATIONS = {None: None, "relu": nn.ReLU, "hardswish": nn.Hardswish}


class _SqueezeExcitation(nn.Layer):
    """Before composition 2 its pool and activations are no sublayers, and key no events."""

    avgpool: Callable[[Tensor], Tensor]
    activation: Callable[[Tensor], Tensor]
    scale_activation: Callable[[Tensor], Tensor]

    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        as_layers = composition() >= 2
        self.avgpool = (
            nn.AdaptiveAvgPool2D(1) if as_layers else partial(F.adaptive_avg_pool2d, output_size=1)
        )
        self.fc1, self.fc2 = nn.Conv2D(channels, squeezed, 1), nn.Conv2D(squeezed, channels, 1)
        self.activation = nn.ReLU() if as_layers else F.relu
        self.scale_activation = nn.Hardsigmoid() if as_layers else F.hardsigmoid

    def forward(self, x: Tensor) -> Tensor:
        return self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x))))) * x


class InvertedResidualConfig:
    def __init__(
        self,
        in_channels: int,
        kernel: int,
        expanded_channels: int,
        out_channels: int,
        use_se: bool,
        activation: str | None,
        stride: int,
        scale: float = 1.0,
    ) -> None:
        self.in_channels, self.expanded_channels, self.out_channels = (
            self.adjust_channels(n, scale) for n in (in_channels, expanded_channels, out_channels)
        )
        self.kernel, self.use_se, self.stride = kernel, use_se, stride
        self.activation_layer = _ACTIVATIONS[activation]

    @staticmethod
    def adjust_channels(channels: int, scale: float = 1.0) -> int:
        return _make_divisible(channels * scale)


class InvertedResidual(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        expanded_channels: int,
        out_channels: int,
        filter_size: int,
        stride: int,
        use_se: bool,
        activation_layer: LayerMaker | None,
        norm_layer: LayerMaker,
    ) -> None:
        super().__init__()
        hidden = expanded_channels
        self.use_res_connect = stride == 1 and in_channels == out_channels
        self.use_se, self.expand = use_se, hidden != in_channels
        unit = partial(ConvNormActivation, norm_layer=norm_layer, activation_layer=activation_layer)
        if self.expand:
            self.expand_conv = unit(in_channels, hidden, 1)
        self.bottleneck_conv = unit(hidden, hidden, filter_size, stride, groups=hidden)
        if use_se:
            self.mid_se = _SqueezeExcitation(hidden, _make_divisible(hidden // 4))
        self.linear_conv = unit(hidden, out_channels, 1, activation_layer=None)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bottleneck_conv(self.expand_conv(x) if self.expand else x)
        y = self.linear_conv(self.mid_se(y) if self.use_se else y)
        return x + y if self.use_res_connect else y


class MobileNetV3(nn.Layer):
    def __init__(
        self,
        config: list[InvertedResidualConfig],
        last_channel: int,
        scale: float = 1.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        self.config, self.scale, self.last_channel = config, scale, last_channel
        self.num_classes, self.with_pool = num_classes, with_pool
        self.firstconv_in_channels = config[0].in_channels
        self.lastconv_in_channels = narrow = config[-1].in_channels
        self.lastconv_out_channels = wide = 6 * narrow
        norm = partial(nn.BatchNorm2D, epsilon=0.001, momentum=0.99)
        unit = partial(ConvNormActivation, norm_layer=norm, activation_layer=nn.Hardswish)
        self.conv = unit(3, self.firstconv_in_channels, 3, 2)
        blocks = [
            InvertedResidual(
                block.in_channels,
                block.expanded_channels,
                block.out_channels,
                block.kernel,
                block.stride,
                block.use_se,
                block.activation_layer,
                norm,
            )
            for block in config
        ]
        self.blocks = nn.Sequential(*blocks)
        self.lastconv = unit(narrow, wide, 1)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(wide, last_channel),
                nn.Hardswish(),
                nn.Dropout(0.2),
                nn.Linear(last_channel, num_classes),
            )

    def forward(self, x: Tensor) -> Tensor:
        x = self.lastconv(self.blocks(self.conv(x)))
        x = self.avgpool(x) if self.with_pool else x
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


def _config(rows: Sequence[tuple[int, ...]], scale: float) -> list[InvertedResidualConfig]:
    config, inputs = [], 16
    for kernel, expanded, outputs, excites, is_hard, stride in rows:
        activation = "hardswish" if is_hard else "relu"
        config.append(
            InvertedResidualConfig(
                inputs, kernel, expanded, outputs, bool(excites), activation, stride, scale
            )
        )
        inputs = outputs
    return config


class MobileNetV3Small(MobileNetV3):
    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        head = _make_divisible(1024 * scale)
        super().__init__(_config(_SMALL, scale), head, scale, num_classes, with_pool)


class MobileNetV3Large(MobileNetV3):
    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        head = _make_divisible(1280 * scale)
        super().__init__(_config(_LARGE, scale), head, scale, num_classes, with_pool)


def mobilenet_v3_small(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Unpack[HeadOptions]
) -> MobileNetV3:
    refuse("vision.models.mobilenet_v3_small", pretrained=pretrained)
    return MobileNetV3Small(scale, **kwargs)


def mobilenet_v3_large(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Unpack[HeadOptions]
) -> MobileNetV3:
    refuse("vision.models.mobilenet_v3_large", pretrained=pretrained)
    return MobileNetV3Large(scale, **kwargs)
