"""Tensor functions. Importing them also gives Tensor its methods and operators."""

from simamp.framework.tensor import Tensor as Tensor
from simamp.paddle.tensor import operators as operators
from simamp.paddle.tensor.creation import *
from simamp.paddle.tensor.linalg import *
from simamp.paddle.tensor.manipulation import *
from simamp.paddle.tensor.math import *
from simamp.paddle.tensor.random import *
from simamp.paddle.tensor.search import *
from simamp.paddle.tensor.stat import *

# The submodules would otherwise hide the standard library's, and `paddle.tensor`, on `import *`.
__all__ = [name for name, value in vars().items() if callable(value)]
