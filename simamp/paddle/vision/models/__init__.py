"""LeNet, ResNet and MobileNet, with Paddle's state-dict keys."""

from simamp.paddle.vision.models.lenet import LeNet
from simamp.paddle.vision.models.mobilenetv1 import MobileNetV1, mobilenet_v1
from simamp.paddle.vision.models.mobilenetv2 import MobileNetV2, mobilenet_v2
from simamp.paddle.vision.models.mobilenetv3 import (
    MobileNetV3Large,
    MobileNetV3Small,
    mobilenet_v3_large,
    mobilenet_v3_small,
)
from simamp.paddle.vision.models.resnet import (
    ResNet,
    resnet18,
    resnet34,
    resnet50,
    resnet101,
    resnet152,
)
