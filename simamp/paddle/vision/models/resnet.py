"""ResNet (He et al., 2015)."""

from collections.abc import Callable
from typing import Any

from simamp.framework.arguments import named
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle import nn

__all__ = ["ResNet", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152"]

_BLOCKS_BY_DEPTH = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Conv2D:
    return nn.Conv2D(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)


class _Residual(nn.Layer):
    """Convolutions `conv1`, `conv2`, ..., each with its norm `bn1`, `bn2`, ..., and a shortcut."""

    def __init__(self, convolutions: list[tuple[int, ...]], downsample: nn.Layer | None) -> None:
        super().__init__()
        self._depth = len(convolutions)
        for index, settings in enumerate(convolutions, 1):
            self.add_sublayer(f"conv{index}", _conv(*settings))
            self.add_sublayer(f"bn{index}", nn.BatchNorm2D(settings[1]))
        self.relu, self.downsample = nn.ReLU(), downsample

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for index in range(1, self._depth + 1):
            y = getattr(self, f"bn{index}")(
                getattr(self, f"conv{index}")(self.relu(y) if index > 1 else y)
            )
        return self.relu(y + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Residual):
    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
    ) -> None:
        super().__init__([(inplanes, planes, 3, stride), (planes, planes, 3)], downsample)


class BottleneckBlock(_Residual):
    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
    ) -> None:
        width = planes * base_width // 64 * groups
        super().__init__(
            [(inplanes, width, 1), (width, width, 3, stride, groups), (width, planes * 4, 1)],
            downsample,
        )


class ResNet(nn.Layer):
    def __init__(
        self,
        block: Any,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.conv1, self.bn1, self.relu = _conv(3, 64, 7, 2), nn.BatchNorm2D(64), nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        channels = 64
        for stage, count in enumerate(_BLOCKS_BY_DEPTH[depth]):
            planes, stride = 64 << stage, 2 if stage else 1
            outputs, shortcut = planes * block.expansion, None
            if stride > 1 or channels != outputs:
                shortcut = nn.Sequential(
                    _conv(channels, outputs, 1, stride), nn.BatchNorm2D(outputs)
                )
            first = block(channels, planes, stride, shortcut, groups, width)
            rest = (block(outputs, planes, 1, None, groups, width) for _ in range(count - 1))
            self.add_sublayer(f"layer{stage + 1}", nn.Sequential(first, *rest))
            channels = outputs
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(channels, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.children():
            x = layer(x.flatten(1) if isinstance(layer, nn.Linear) else x)
        return x


def _resnet(block: Any, depth: int) -> Callable[..., Any]:
    def build(pretrained: bool = False, **kwargs: Any) -> Any:
        refuse(f"vision.models.resnet{depth}", pretrained=pretrained)
        return ResNet(block, depth, **kwargs)

    return named(f"resnet{depth}", build)


resnet18, resnet34 = _resnet(BasicBlock, 18), _resnet(BasicBlock, 34)
resnet50, resnet101, resnet152 = (_resnet(BottleneckBlock, depth) for depth in (50, 101, 152))
