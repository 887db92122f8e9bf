"""The choice among attention's backends."""

from simamp.paddle.nn.attention.sdpa import SDPBackend as SDPBackend
from simamp.paddle.nn.attention.sdpa import sdpa_kernel as sdpa_kernel
