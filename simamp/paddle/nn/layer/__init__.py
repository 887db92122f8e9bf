"""The layers, by family."""

from simamp.paddle.nn.layer.activation import LeakyReLU as LeakyReLU
from simamp.paddle.nn.layer.activation import LogSoftmax as LogSoftmax
from simamp.paddle.nn.layer.activation import PReLU as PReLU
from simamp.paddle.nn.layer.activation import ReLU as ReLU
from simamp.paddle.nn.layer.activation import ReLU6 as ReLU6
from simamp.paddle.nn.layer.activation import Sigmoid as Sigmoid
from simamp.paddle.nn.layer.activation import Softmax as Softmax
from simamp.paddle.nn.layer.common import Dropout as Dropout
from simamp.paddle.nn.layer.common import Embedding as Embedding
from simamp.paddle.nn.layer.common import Flatten as Flatten
from simamp.paddle.nn.layer.common import Identity as Identity
from simamp.paddle.nn.layer.common import Linear as Linear
from simamp.paddle.nn.layer.common import Pad2D as Pad2D
from simamp.paddle.nn.layer.common import Upsample as Upsample
from simamp.paddle.nn.layer.container import LayerDict as LayerDict
from simamp.paddle.nn.layer.conv import Conv1D as Conv1D
from simamp.paddle.nn.layer.conv import Conv2D as Conv2D
from simamp.paddle.nn.layer.conv import Conv2DTranspose as Conv2DTranspose
from simamp.paddle.nn.layer.layers import Layer as Layer
from simamp.paddle.nn.layer.loss import *
from simamp.paddle.nn.layer.norm import BatchNorm1D as BatchNorm1D
from simamp.paddle.nn.layer.norm import BatchNorm2D as BatchNorm2D
from simamp.paddle.nn.layer.norm import BatchNorm3D as BatchNorm3D
from simamp.paddle.nn.layer.norm import GroupNorm as GroupNorm
from simamp.paddle.nn.layer.norm import LayerNorm as LayerNorm
from simamp.paddle.nn.layer.norm import SyncBatchNorm as SyncBatchNorm
from simamp.paddle.nn.layer.pooling import *
