"""A softmax under a causal mask."""

from simamp.framework.tensor import Tensor
from simamp.paddle.nn.functional import softmax
from simamp.paddle.tensor import full, triu

__all__ = ["softmax_mask_fuse_upper_triangle"]


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    return softmax(x + triu(full(x.shape[-2:], float("-inf"), x.dtype), 1))
