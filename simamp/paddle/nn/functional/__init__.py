"""The functions behind the layers."""

from simamp.paddle.nn.functional.activation import *
from simamp.paddle.nn.functional.common import *
from simamp.paddle.nn.functional.conv import conv1d as conv1d
from simamp.paddle.nn.functional.conv import conv2d as conv2d
from simamp.paddle.nn.functional.conv import conv2d_transpose as conv2d_transpose
from simamp.paddle.nn.functional.input import *
from simamp.paddle.nn.functional.loss import *
from simamp.paddle.nn.functional.norm import *
from simamp.paddle.nn.functional.pooling import *
from simamp.paddle.nn.functional.sdpa import *
from simamp.paddle.nn.functional.vision import *
