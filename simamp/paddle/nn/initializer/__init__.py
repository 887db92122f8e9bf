"""Initializers. Each fills a parameter in place."""

from simamp.paddle.base.initializer import set_global_initializer as set_global_initializer
from simamp.paddle.nn.initializer.assign import *
from simamp.paddle.nn.initializer.constant import *
from simamp.paddle.nn.initializer.initializer import *
from simamp.paddle.nn.initializer.kaiming import *
from simamp.paddle.nn.initializer.normal import *
from simamp.paddle.nn.initializer.uniform import *
from simamp.paddle.nn.initializer.xavier import *
