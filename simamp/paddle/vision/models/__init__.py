"""LeNet, ResNet and MobileNet, with Paddle's state-dict keys."""

from simamp.paddle.vision.models.lenet import LeNet as LeNet
from simamp.paddle.vision.models.mobilenet import *
from simamp.paddle.vision.models.resnet import *
