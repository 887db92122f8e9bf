"""Layers, their functions, initializers and gradient clipping."""

from simamp.paddle.nn import functional as functional
from simamp.paddle.nn import initializer as initializer
from simamp.paddle.nn.clip import ClipGradByGlobalNorm as ClipGradByGlobalNorm
from simamp.paddle.nn.clip import ClipGradByValue as ClipGradByValue
from simamp.paddle.nn.layer.attention import MultiHeadAttention as MultiHeadAttention
from simamp.paddle.nn.layer.common import *
from simamp.paddle.nn.layer.container import LayerDict as LayerDict
from simamp.paddle.nn.layer.container import LayerList as LayerList
from simamp.paddle.nn.layer.container import ParameterList as ParameterList
from simamp.paddle.nn.layer.container import Sequential as Sequential
from simamp.paddle.nn.layer.conv import Conv2D as Conv2D
from simamp.paddle.nn.layer.conv import Conv2DTranspose as Conv2DTranspose
from simamp.paddle.nn.layer.layers import Layer as Layer
from simamp.paddle.nn.layer.norm import *
from simamp.paddle.nn.layer.stateless import *
from simamp.paddle.nn.layer.transformer import *
