"""Tensor functions. Importing them also gives Tensor its methods."""

from simamp.framework.tensor import Tensor
from simamp.paddle.tensor.attribute import *
from simamp.paddle.tensor.creation import *
from simamp.paddle.tensor.einsum import *
from simamp.paddle.tensor.linalg import *
from simamp.paddle.tensor.logic import *
from simamp.paddle.tensor.logic import equal as eq
from simamp.paddle.tensor.manipulation import *
from simamp.paddle.tensor.manipulation import concat as cat
from simamp.paddle.tensor.math import *
from simamp.paddle.tensor.ops import *
from simamp.paddle.tensor.random import *
from simamp.paddle.tensor.search import *
from simamp.paddle.tensor.stat import *

_NOT_AT_THE_TOP = ("add_", "clip_", "fill_", "gaussian", "scale_", "uniform_", "zero_")
# What `paddle` takes from here. The submodules would otherwise hide the standard library's.
__all__ = [
    name for name, value in vars().items() if callable(value) and name not in _NOT_AT_THE_TOP
]
