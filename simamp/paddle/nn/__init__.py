"""Layers, their functions, initializers and gradient clipping."""

from simamp.paddle.nn import functional as functional
from simamp.paddle.nn import initializer as initializer
from simamp.paddle.nn.clip import ClipGradByGlobalNorm as ClipGradByGlobalNorm
from simamp.paddle.nn.clip import ClipGradByValue as ClipGradByValue
from simamp.paddle.nn.layer import loss as loss
from simamp.paddle.nn.layer.activation import *
from simamp.paddle.nn.layer.common import Dropout as Dropout
from simamp.paddle.nn.layer.common import Embedding as Embedding
from simamp.paddle.nn.layer.common import Flatten as Flatten
from simamp.paddle.nn.layer.common import Identity as Identity
from simamp.paddle.nn.layer.common import Linear as Linear
from simamp.paddle.nn.layer.common import Pad2D as Pad2D
from simamp.paddle.nn.layer.common import Upsample as Upsample
from simamp.paddle.nn.layer.container import *
from simamp.paddle.nn.layer.conv import Conv1D as Conv1D
from simamp.paddle.nn.layer.conv import Conv2D as Conv2D
from simamp.paddle.nn.layer.conv import Conv2DTranspose as Conv2DTranspose
from simamp.paddle.nn.layer.layers import Layer as Layer
from simamp.paddle.nn.layer.loss import *
from simamp.paddle.nn.layer.norm import BatchNorm as BatchNorm
from simamp.paddle.nn.layer.norm import BatchNorm1D as BatchNorm1D
from simamp.paddle.nn.layer.norm import BatchNorm2D as BatchNorm2D
from simamp.paddle.nn.layer.norm import BatchNorm3D as BatchNorm3D
from simamp.paddle.nn.layer.norm import GroupNorm as GroupNorm
from simamp.paddle.nn.layer.norm import InstanceNorm1D as InstanceNorm1D
from simamp.paddle.nn.layer.norm import InstanceNorm2D as InstanceNorm2D
from simamp.paddle.nn.layer.norm import InstanceNorm3D as InstanceNorm3D
from simamp.paddle.nn.layer.norm import LayerNorm as LayerNorm
from simamp.paddle.nn.layer.norm import SyncBatchNorm as SyncBatchNorm
from simamp.paddle.nn.layer.pooling import *
from simamp.paddle.nn.layer.transformer import *
from simamp.paddle.nn.parameter import Parameter as Parameter
