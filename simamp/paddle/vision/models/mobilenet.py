"""MobileNet V1 (Howard et al., 2017), V2 (Sandler et al., 2018) and V3 (Howard et al., 2019)."""

from collections.abc import Callable
from functools import partial
from typing import Any

from simamp.framework.arguments import named
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle import nn
from simamp.paddle.nn import functional as F
from simamp.paddle.vision.ops import ConvNormActivation

__all__ = [
    "MobileNetV1", "MobileNetV2", "MobileNetV3Large", "MobileNetV3Small", "mobilenet_v1",
    "mobilenet_v2", "mobilenet_v3_large", "mobilenet_v3_small",
]  # fmt: skip

# Channels and stride.
_V1 = [
    (64, 1),
    (128, 2),
    (128, 1),
    (256, 2),
    (256, 1),
    (512, 2),
    *[(512, 1)] * 5,
    (1024, 2),
    (1024, 1),
]
# Expansion, channels, repeats and first stride.
_V2 = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]
# Kernel, expanded channels, channels, squeeze-and-excitation, hard swish and stride.
_V3_SMALL = [
    (3, 16, 16, 1, 0, 2), (3, 72, 24, 0, 0, 2), (3, 88, 24, 0, 0, 1), (5, 96, 40, 1, 1, 2),
    (5, 240, 40, 1, 1, 1), (5, 240, 40, 1, 1, 1), (5, 120, 48, 1, 1, 1), (5, 144, 48, 1, 1, 1),
    (5, 288, 96, 1, 1, 2), (5, 576, 96, 1, 1, 1), (5, 576, 96, 1, 1, 1),
]  # fmt: skip
_V3_LARGE = [
    (3, 16, 16, 0, 0, 1), (3, 64, 24, 0, 0, 2), (3, 72, 24, 0, 0, 1), (5, 72, 40, 1, 0, 2),
    (5, 120, 40, 1, 0, 1), (5, 120, 40, 1, 0, 1), (3, 240, 80, 0, 1, 2), (3, 200, 80, 0, 1, 1),
    (3, 184, 80, 0, 1, 1), (3, 184, 80, 0, 1, 1), (3, 480, 112, 1, 1, 1), (3, 672, 112, 1, 1, 1),
    (5, 672, 160, 1, 1, 2), (5, 960, 160, 1, 1, 1), (5, 960, 160, 1, 1, 1),
]  # fmt: skip


def _eights(channels: float) -> int:
    """The nearest multiple of 8 that loses no more than a tenth."""
    rounded = max(8, int(channels + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * channels else rounded


class _Chain(nn.Layer):
    """Runs its sublayers in order, and may add its input to the result."""

    _is_residual = False

    def __init__(self, **layers: Any) -> None:
        super().__init__()
        for name, layer in layers.items():
            if layer is not None:
                self.add_sublayer(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for name, layer in self.named_children():
            y = layer(y.flatten(1) if name in ("fc", "classifier") else y)
        return x + y if self._is_residual else y


def _block(inputs: int, outputs: int, stride: int, **layers: Any) -> _Chain:
    block = _Chain(**layers)
    block._is_residual = stride == 1 and inputs == outputs
    return block


class MobileNetV1(_Chain):
    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        channels = int(32 * scale)
        super().__init__(conv1=ConvNormActivation(3, channels, 3, 2))
        names = ["2_1", "2_2", "3_1", "3_2", "4_1", "4_2", *(f"5_{n}" for n in range(1, 7)), "6"]
        for name, (width, stride) in zip(names, _V1, strict=True):
            depthwise = ConvNormActivation(channels, channels, 3, stride, groups=channels)
            pointwise = ConvNormActivation(channels, channels := int(width * scale), 1)
            self.add_sublayer(
                f"conv{name}", _Chain(_depthwise_conv=depthwise, _pointwise_conv=pointwise)
            )
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(channels, num_classes)


class MobileNetV2(_Chain):
    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        unit, channels = partial(ConvNormActivation, activation_layer=nn.ReLU6), _eights(32 * scale)
        features: list[Any] = [unit(3, channels, stride=2)]
        for expansion, width, repeats, first_stride in _V2:
            for stride in [first_stride, *[1] * (repeats - 1)]:
                hidden, outputs = channels * expansion, _eights(width * scale)
                layers = nn.Sequential(
                    *([unit(channels, hidden, 1)] if expansion > 1 else []),
                    unit(hidden, hidden, stride=stride, groups=hidden),
                    nn.Conv2D(hidden, outputs, 1, bias=False),
                    nn.BatchNorm2D(outputs),
                )
                features.append(_block(channels, outputs, stride, conv=layers))
                channels = outputs
        last = _eights(1280 * max(1.0, scale))
        super().__init__(
            features=nn.Sequential(*features, unit(channels, last, 1)),
            pool2d_avg=nn.AdaptiveAvgPool2D(1) if with_pool else None,
            classifier=nn.Sequential(nn.Dropout(0.2), nn.Linear(last, num_classes))
            if num_classes > 0
            else None,
        )


class _SqueezeExcitation(nn.Layer):
    def __init__(self, channels: int) -> None:
        super().__init__()
        squeezed = _eights(channels // 4)
        self.fc1, self.fc2 = nn.Conv2D(channels, squeezed, 1), nn.Conv2D(squeezed, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(self.fc2(F.relu(self.fc1(F.adaptive_avg_pool2d(x, 1))))) * x


class _MobileNetV3(_Chain):
    _stages: list[tuple[int, ...]]
    _head: int

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        unit = partial(
            ConvNormActivation, norm_layer=partial(nn.BatchNorm2D, epsilon=0.001, momentum=0.99)
        )
        channels, head, blocks = _eights(16 * scale), _eights(self._head * scale), []
        stem = unit(3, channels, 3, 2, activation_layer=nn.Hardswish)
        for size, expanded, width, excites, is_hard, stride in self._stages:
            hidden, outputs = _eights(expanded * scale), _eights(width * scale)
            activated = partial(unit, activation_layer=nn.Hardswish if is_hard else nn.ReLU)
            block = _block(
                channels,
                outputs,
                stride,
                expand_conv=activated(channels, hidden, 1) if hidden != channels else None,
                bottleneck_conv=activated(hidden, hidden, size, stride, groups=hidden),
                mid_se=_SqueezeExcitation(hidden) if excites else None,
                linear_conv=unit(hidden, outputs, 1, activation_layer=None),
            )
            blocks.append(block)
            channels = outputs
        super().__init__(
            conv=stem,
            blocks=nn.Sequential(*blocks),
            lastconv=unit(channels, 6 * channels, 1, activation_layer=nn.Hardswish),
            avgpool=nn.AdaptiveAvgPool2D(1) if with_pool else None,
        )
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(6 * channels, head),
                nn.Hardswish(),
                nn.Dropout(0.2),
                nn.Linear(head, num_classes),
            )


class MobileNetV3Small(_MobileNetV3):
    _stages, _head = list(_V3_SMALL), 1024


class MobileNetV3Large(_MobileNetV3):
    _stages, _head = list(_V3_LARGE), 1280


def _builder(name: str, model: Any) -> Callable[..., Any]:
    def build(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> Any:
        refuse(f"vision.models.{name}", pretrained=pretrained)
        return model(scale, **kwargs)

    return named(name, build)


mobilenet_v1 = _builder("mobilenet_v1", MobileNetV1)
mobilenet_v2 = _builder("mobilenet_v2", MobileNetV2)
mobilenet_v3_small = _builder("mobilenet_v3_small", MobileNetV3Small)
mobilenet_v3_large = _builder("mobilenet_v3_large", MobileNetV3Large)
