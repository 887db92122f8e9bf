"""Scaled dot-product attention, from its parts."""

import math

from simamp.arithmetic.formats import BOOL
from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle import tensor as T
from simamp.paddle.nn.functional.activation import softmax
from simamp.paddle.nn.functional.common import dropout

__all__ = ["scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: object = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """On (batch, position, head, width). This is Paddle's unfused path, on every device."""
    refuse("nn.functional.scaled_dot_product_attention", backend=backend)
    if query.ndim == 3:
        q, k, v = (T.unsqueeze(x, 0) for x in (query, key, value))
        result = scaled_dot_product_attention(
            q, k, v, attn_mask, dropout_p, is_causal, training, scale=scale
        )
        return T.squeeze(result, 0)
    heads = query.shape[2]
    q, k, v = (T.transpose(_with_heads(x, heads), [0, 2, 1, 3]) for x in (query, key, value))
    scores = T.matmul(q * (scale or 1 / math.sqrt(q.shape[-1])), k, transpose_y=True)
    if is_causal:
        size = scores.shape[-2:]
        mask = T.full_like(scores, -1e4) if -1 in size else T.full(size, -1e4, scores.dtype)
        scores = scores + T.triu(mask, 1)
    elif attn_mask is not None:
        if attn_mask._array.dtype == BOOL:
            zero = T.zeros([], scores.dtype)
            attn_mask = T.where(attn_mask, zero, T.full_like(zero, -math.inf))
        scores = scores + attn_mask
    weights = dropout(softmax(scores), dropout_p, training=training)
    return T.transpose(T.matmul(weights, v), [0, 2, 1, 3])


def _with_heads(x: Tensor, heads: int) -> Tensor:
    """Repeat each head of the keys or values for the query heads that share it."""
    repeats, remainder = divmod(heads, x.shape[2])
    if remainder:
        raise ValueError(f"{heads} query heads cannot share {x.shape[2]} key or value heads.")
    return x if repeats == 1 else T.flatten(T.tile(T.unsqueeze(x, 3), [1, 1, 1, repeats, 1]), 2, 3)
