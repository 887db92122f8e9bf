"""Multi-head attention."""

import math
from typing import Any, NamedTuple

from simamp.arithmetic.formats import FLOATS
from simamp.framework.tensor import Tensor
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.layer.common import Linear
from simamp.paddle.nn.layer.layers import Layer
from simamp.paddle.tensor import cast, concat, full, matmul, reshape, transpose


def additive_mask(mask: Tensor | None, dtype: Any) -> Tensor | None:
    """A bool or integer mask marks what may be seen. The rest gets -1e9."""
    if mask is None or mask.dtype == dtype:
        return mask
    return cast(mask, dtype) if mask._array.dtype in FLOATS else (cast(mask, dtype) - 1.0) * 1e9


class MultiHeadAttention(Layer):
    class Cache(NamedTuple):
        """Keys and values so far, to which each call adds."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values that never change, such as an encoder's."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        assert embed_dim % num_heads == 0, "embed_dim must be divisible by num_heads"
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(width or embed_dim, embed_dim, weight_attr, bias_attr)
            for width in (None, kdim, vdim, None)
        )

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        q = self._by_head(self.q_proj(query))
        if isinstance(cache, self.StaticCache):
            k, v = cache
        else:
            k, v = self.compute_kv(query if key is None else key, query if value is None else value)
        if isinstance(cache, self.Cache):
            k, v = cache = self.Cache(concat([cache.k, k], 2), concat([cache.v, v], 2))

        scores = matmul(q * (1 / math.sqrt(self.head_dim)), k, transpose_y=True)
        if attn_mask is not None:
            scores = scores + additive_mask(attn_mask, scores.dtype)
        weights = F.dropout(F.softmax(scores), self.dropout, training=self.training)
        merged = reshape(transpose(matmul(weights, v), [0, 2, 1, 3]), [0, 0, self.embed_dim])
        extras = [weights] * self.need_weights + [cache] * (cache is not None)
        return (self.out_proj(merged), *extras) if extras else self.out_proj(merged)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        k, v = self.k_proj(key), self.v_proj(value)
        return self._by_head(k), self._by_head(v)

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        shape = [key.shape[0], self.num_heads, 0, self.head_dim]
        return self.Cache(full(shape, 0, key.dtype), full(shape, 0, key.dtype))

    def _by_head(self, x: Tensor) -> Tensor:
        return transpose(reshape(x, [0, 0, self.num_heads, self.head_dim]), [0, 2, 1, 3])
