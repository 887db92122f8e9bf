"""Attention, and transformer encoders and decoders."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from simamp.arithmetic.formats import FLOATS
from simamp.framework.dtypes import DTypeLike
from simamp.framework.tensor import Tensor
from simamp.paddle.base.param_attr import AttrLike, ParamAttr
from simamp.paddle.nn import functional as F
from simamp.paddle.nn.layer.common import Dropout, Linear
from simamp.paddle.nn.layer.container import LayerList
from simamp.paddle.nn.layer.layers import Layer
from simamp.paddle.nn.layer.norm import LayerNorm
from simamp.paddle.tensor import cast, concat, full, matmul, reshape, transpose, triu

__all__ = [
    "MultiHeadAttention", "Transformer", "TransformerDecoder", "TransformerDecoderLayer",
    "TransformerEncoder", "TransformerEncoderLayer",
]  # fmt: skip

_Mask = Tensor | None


def _each(attr: AttrLike, count: int) -> list[AttrLike]:
    """One attribute for each sublayer, from one for all or from a list."""
    if not isinstance(attr, list | tuple):
        return [ParamAttr._to_attr(attr)] * count
    assert len(attr) == count, f"length of param_attr should be {count} when it is a list/tuple"
    return ParamAttr._to_attr(attr)


def additive_mask(attn_mask: _Mask, dtype: DTypeLike) -> Tensor | None:
    """A bool or integer mask marks what may be seen. The rest gets -1e9."""
    if attn_mask is None or attn_mask.dtype == dtype:
        return attn_mask
    mask = cast(attn_mask, dtype)
    return mask if attn_mask._array.dtype in FLOATS else (mask - 1.0) * 1e9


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
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        assert embed_dim % num_heads == 0, "embed_dim must be divisible by num_heads"
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(width, embed_dim, weight_attr, bias_attr)
            for width in (embed_dim, self.kdim, self.vdim, embed_dim)
        )

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: "_Cache | None" = None,
    ) -> "Tensor | tuple[Tensor | _Cache, ...]":
        key, value = query if key is None else key, query if value is None else value
        q, k, v, *caches = self._prepare_qkv(query, key, value, cache)
        scores = matmul(q * (1 / math.sqrt(self.head_dim)), k, transpose_y=True)
        if attn_mask is not None:
            scores = scores + additive_mask(attn_mask, scores.dtype)
        weights = F.dropout(F.softmax(scores), self.dropout, training=self.training)
        merged = reshape(
            transpose(matmul(weights, v), [0, 2, 1, 3]), [0, 0, self.num_heads * self.head_dim]
        )
        extras = [weights] * bool(self.need_weights) + caches
        return (self.out_proj(merged), *extras) if extras else self.out_proj(merged)

    def _prepare_qkv(
        self, query: Tensor, key: Tensor, value: Tensor, cache: "_Cache | None" = None
    ) -> "tuple[Tensor, Tensor, Tensor, *tuple[_Cache, ...]]":
        """Each by head, and then the cache if there is one."""
        q = self._by_head(self.q_proj(query))
        k, v = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            k, v = cache = self.Cache(concat([cache.k, k], 2), concat([cache.v, v], 2))
        return (q, k, v) if cache is None else (q, k, v, cache)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        k, v = self.k_proj(key), self.v_proj(value)
        return self._by_head(k), self._by_head(v)

    def gen_cache(
        self, key: Tensor, value: Tensor | None = None, type: "type[_Cache]" = Cache
    ) -> "_Cache":
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        shape = [key.shape[0], self.num_heads, 0, self.head_dim]
        return self.Cache(full(shape, 0, key.dtype), full(shape, 0, key.dtype))

    def _by_head(self, x: Tensor) -> Tensor:
        return transpose(reshape(x, [0, 0, self.num_heads, self.head_dim]), [0, 2, 1, 3])


_Cache = MultiHeadAttention.Cache | MultiHeadAttention.StaticCache
#: A decoder layer's: that of its self-attention, and that of its cross-attention.
_Caches = tuple[_Cache | None, _Cache | None]
_Kept = TypeVar("_Kept")


class _Block(Layer):
    """Some attention sublayers and a feed-forward one, each with a residual and a norm."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        config = {key: value for key, value in locals().items() if key not in ("self", "__class__")}
        super().__init__()
        self._config, self.normalize_before = config, normalize_before
        count = len(self._attentions) + 1
        *attrs, last = zip(_each(weight_attr, count), _each(bias_attr, count), strict=True)
        rate = dropout if attn_dropout is None else attn_dropout
        for name, (weight, bias) in zip(self._attentions, attrs, strict=True):
            setattr(
                self,
                name,
                MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias),
            )
        self.linear1 = Linear(d_model, dim_feedforward, *last)
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, *last)
        for index in range(1, count + 1):
            setattr(self, f"norm{index}", LayerNorm(d_model, layer_norm_eps))
        for index in range(1, count + 1):
            setattr(self, f"dropout{index}", Dropout(dropout))
        self.activation = getattr(F, activation)

    def _residual(
        self, index: int, x: Tensor, sublayer: Callable[[Tensor], Tensor | tuple[Tensor, _Cache]]
    ) -> tuple[Tensor, _Cache | None]:
        """Gives the result, and the cache if the sublayer gave one."""
        norm, dropout = getattr(self, f"norm{index}"), getattr(self, f"dropout{index}")
        result = sublayer(norm(x) if self.normalize_before else x)
        change, cache = result if isinstance(result, tuple) else (result, None)
        x = x + dropout(change)
        return x if self.normalize_before else norm(x), cache

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Block):
    _attentions = ("self_attn",)

    def forward(
        self, src: Tensor, src_mask: _Mask = None, cache: _Cache | None = None
    ) -> Tensor | tuple[Tensor, _Cache | None]:
        mask = additive_mask(src_mask, src.dtype)
        x, grown = self._residual(1, src, lambda x: self.self_attn(x, x, x, mask, cache))
        x, _ = self._residual(2, x, self._feed_forward)
        return x if cache is None else (x, grown)

    def gen_cache(self, src: Tensor) -> _Cache:
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
        cache: _Caches | None = None,
    ) -> Tensor | tuple[Tensor, _Caches]:
        own_mask, cross_mask = (
            additive_mask(tgt_mask, tgt.dtype),
            additive_mask(memory_mask, memory.dtype),
        )
        own, cross = cache or (None, None)
        x, own = self._residual(1, tgt, lambda x: self.self_attn(x, x, x, own_mask, own))
        x, cross = self._residual(
            2, x, lambda x: self.cross_attn(x, memory, memory, cross_mask, cross)
        )
        x, _ = self._residual(3, x, self._feed_forward)
        return x if cache is None else (x, (own, cross))

    def gen_cache(self, memory: Tensor) -> _Caches:
        static = self.cross_attn.gen_cache(memory, memory, MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), static


class _Stack(Layer):
    def _fill(self, first: Layer, num_layers: int, norm: Layer | None) -> None:
        self.layers = LayerList(
            [first, *(type(first)(**first._config) for _ in range(num_layers - 1))]
        )
        self.num_layers, self.norm = num_layers, norm

    def _through(
        self, x: Tensor, caches: Sequence[_Kept] | None, *context: Tensor | None
    ) -> Tensor | tuple[Tensor, list[_Kept]]:
        grown = []
        for index, layer in enumerate(self.layers):
            if caches is None:
                x = layer(x, *context)
            else:
                x, cache = layer(x, *context, caches[index])
                grown.append(cache)
        x = x if self.norm is None else self.norm(x)
        return x if caches is None else (x, grown)


class TransformerEncoder(_Stack):
    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__()
        self._fill(encoder_layer, num_layers, norm)

    def forward(
        self, src: Tensor, src_mask: _Mask = None, cache: Sequence[_Cache] | None = None
    ) -> Tensor | tuple[Tensor, list[_Cache]]:
        return self._through(src, cache, additive_mask(src_mask, src.dtype))

    def gen_cache(self, src: Tensor) -> list[_Cache]:
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__()
        self._fill(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
        cache: Sequence[_Caches] | None = None,
    ) -> Tensor | tuple[Tensor, list[_Caches]]:
        masks = additive_mask(tgt_mask, tgt.dtype), additive_mask(memory_mask, memory.dtype)
        return self._through(tgt, cache, memory, *masks)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[tuple[_Cache, ...]]:
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _encoder_and_decoder(attr: AttrLike) -> tuple[AttrLike, AttrLike]:
    """A list names the attributes of self-attention, cross-attention and the feed-forward part."""
    if not isinstance(attr, list | tuple):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        raise ValueError(
            "length of weight_attr and bias_attr should be 1 or 2 or 3 when it is a list/tuple"
        )
    return [attr[0], attr[-1]], [attr[0], attr[len(attr) // 3], attr[-1]]


class Transformer(Layer):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        shared = (
            d_model,
            nhead,
            dim_feedforward,
            dropout,
            activation,
            attn_dropout,
            act_dropout,
            normalize_before,
        )
        weights, biases = _encoder_and_decoder(weight_attr), _encoder_and_decoder(bias_attr)
        if custom_encoder is None:
            encoder_layer = TransformerEncoderLayer(*shared, weights[0], biases[0])
            custom_encoder = TransformerEncoder(
                encoder_layer, num_encoder_layers, LayerNorm(d_model)
            )
        if custom_decoder is None:
            decoder_layer = TransformerDecoderLayer(*shared, weights[1], biases[1])
            custom_decoder = TransformerDecoder(
                decoder_layer, num_decoder_layers, LayerNorm(d_model)
            )
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead = d_model, nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: _Mask = None,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
    ) -> Tensor:
        memory = self.encoder(src, src_mask=additive_mask(src_mask, src.dtype))
        own, cross = additive_mask(tgt_mask, tgt.dtype), additive_mask(memory_mask, memory.dtype)
        return self.decoder(tgt, memory, tgt_mask=own, memory_mask=cross)

    def generate_square_subsequent_mask(self, length: int) -> Tensor:
        return triu(full([length, length], -math.inf), 1)
