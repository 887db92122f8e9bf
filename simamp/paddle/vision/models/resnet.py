"""ResNet (He et al., 2015)."""

from collections.abc import Callable
from typing import Unpack

from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle import nn
from simamp.paddle.vision.models._utils import HeadOptions, LayerMaker

__all__ = [
    "BasicBlock", "BottleneckBlock", "ResNet", "_resnet", "resnet18", "resnet34", "resnet50",
    "resnet101", "resnet152",
]  # fmt: skip

_BLOCKS_BY_DEPTH = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


def _conv(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2D:
    padding = size // 2 * dilation
    return nn.Conv2D(inputs, outputs, size, stride, padding, dilation, groups, bias=False)


class BasicBlock(nn.Layer):
    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: LayerMaker | None = None,
    ) -> None:
        super().__init__()
        if dilation > 1:
            raise NotImplementedError("Dilation > 1 not supported in BasicBlock")
        norm = norm_layer or nn.BatchNorm2D
        self.conv1, self.bn1 = _conv(inplanes, planes, 3, stride), norm(planes)
        self.conv2, self.bn2 = _conv(planes, planes, 3), norm(planes)
        self.relu, self.downsample, self.stride = nn.ReLU(), downsample, stride

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.bn2(self.conv2(y))
        return self.relu(y + (x if self.downsample is None else self.downsample(x)))


class BottleneckBlock(nn.Layer):
    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: LayerMaker | None = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2D
        width, outputs = planes * base_width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = _conv(inplanes, width, 1), norm(width)
        self.conv2, self.bn2 = _conv(width, width, 3, stride, groups, dilation), norm(width)
        self.conv3, self.bn3 = _conv(width, outputs, 1), norm(outputs)
        self.relu, self.downsample, self.stride = nn.ReLU(), downsample, stride

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.relu(self.bn2(self.conv2(y)))
        y = self.bn3(self.conv3(y))
        return self.relu(y + (x if self.downsample is None else self.downsample(x)))


_Block = type[BasicBlock] | type[BottleneckBlock]


class ResNet(nn.Layer):
    def __init__(
        self,
        block: _Block,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.groups, self.base_width, self._norm_layer = groups, width, nn.BatchNorm2D
        #: What the next stage starts from.
        self.inplanes, self.dilation = 64, 1
        self.conv1, self.bn1, self.relu = _conv(3, 64, 7, 2), nn.BatchNorm2D(64), nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            self._make_layer(block, 64 << stage, count, stride=2 if stage else 1)
            for stage, count in enumerate(_BLOCKS_BY_DEPTH[depth])
        )
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(
        self, block: _Block, planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        """The next stage. Only its first block strides, dilates or changes the width."""
        norm, inputs, dilation = self._norm_layer, self.inplanes, self.dilation
        self.inplanes = outputs = planes * block.expansion
        if dilate:
            self.dilation, stride = dilation * stride, 1
        shortcut = None
        if stride > 1 or inputs != outputs:
            shortcut = nn.Sequential(_conv(inputs, outputs, 1, stride), norm(outputs))
        grouping = self.groups, self.base_width
        return nn.Sequential(
            block(inputs, planes, stride, shortcut, *grouping, dilation, norm),
            *(block(outputs, planes, 1, None, *grouping, 1, norm) for _ in range(blocks - 1)),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        x = self.avgpool(x) if self.with_pool else x
        return self.fc(x.flatten(1)) if self.num_classes > 0 else x


class _Options(HeadOptions, total=False):
    width: int
    groups: int


def _resnet(
    arch: str, Block: _Block, depth: int, pretrained: bool, **kwargs: Unpack[_Options]
) -> ResNet:
    refuse(f"vision.models.{arch}", pretrained=pretrained)
    return ResNet(Block, depth, **kwargs)


def _builder(block: _Block, depth: int) -> Callable[..., ResNet]:
    def build(pretrained: bool = False, **kwargs: Unpack[_Options]) -> ResNet:
        return _resnet(build.__name__, block, depth, pretrained, **kwargs)

    build.__name__ = build.__qualname__ = f"resnet{depth}"
    return build


resnet18, resnet34 = _builder(BasicBlock, 18), _builder(BasicBlock, 34)
resnet50, resnet101, resnet152 = (_builder(BottleneckBlock, depth) for depth in (50, 101, 152))
