"""Tensor functions. Importing them also gives Tensor its methods."""

from simamp.paddle.tensor.attribute import *
from simamp.paddle.tensor.creation import *
from simamp.paddle.tensor.einsum import *
from simamp.paddle.tensor.linalg import *
from simamp.paddle.tensor.logic import *
from simamp.paddle.tensor.manipulation import *
from simamp.paddle.tensor.math import *
from simamp.paddle.tensor.ops import *
from simamp.paddle.tensor.random import *
from simamp.paddle.tensor.search import *
from simamp.paddle.tensor.stat import *

#: Paddle has these in their modules only, though simamp has always offered some of them here.
_ELSEWHERE = ("assign", "bernoulli", "clone", "fill_", "gaussian", "zero_")
# The submodules would otherwise hide the standard library's on `import *`.
__all__ = [name for name, value in vars().items() if callable(value) and name not in _ELSEWHERE]
