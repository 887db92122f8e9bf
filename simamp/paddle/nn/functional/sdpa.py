"""Scaled dot-product attention, by the backend that Paddle would choose on the device."""

import math
from typing import NamedTuple

from simamp.arithmetic.formats import BFLOAT16, BOOL, FLOAT16, FLOAT32, HALVES, DType
from simamp.device import Device
from simamp.framework.c_ops.attention import flash_attn, memory_efficient_attention
from simamp.framework.lacking import refuse
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import composition, current_machine
from simamp.framework.tensor import Tensor
from simamp.ops.attention import WIDEST_FLASH_HEAD
from simamp.paddle import tensor as T
from simamp.paddle.nn.attention.sdpa import SDPBackend, _get_backend_priority, _get_enabled_backends
from simamp.paddle.nn.functional.activation import softmax
from simamp.paddle.nn.functional.common import dropout

__all__ = ["scaled_dot_product_attention"]

_NEWEST_CAPABILITY = (12, 1)


class _Call(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor
    mask: Tensor | None
    dropout: float
    is_causal: bool
    training: bool
    scale: float | None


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
    """On (batch, position, head, width)."""
    refuse("nn.functional.scaled_dot_product_attention", backend=backend)
    if query.ndim == 3:
        q, k, v = (T.unsqueeze(x, 0) for x in (query, key, value))
        result = scaled_dot_product_attention(
            q, k, v, attn_mask, dropout_p, is_causal, training, None, scale, enable_gqa
        )
        return T.squeeze(result, 0)
    call = _Call(query, key, value, attn_mask, dropout_p, is_causal, training, scale)
    heads = [x.shape[2] for x in (query, key, value)]
    for count in heads[1:]:
        if count and heads[0] % count:
            raise ValueError(f"{heads[0]} query heads cannot share {count} key or value heads.")
    if composition() < 2:
        return _as_first_released(call)
    if heads[1] != heads[2] or not (enable_gqa or heads[0] == heads[1]):
        paddle_rejects(AssertionError(f"The number of groups must be equal, but they are {heads}."))
        return _as_first_released(call)
    if attn_mask is not None and attn_mask._array.dtype == BOOL:
        seen, hidden = (T.to_tensor(x, dtype=query.dtype) for x in (0.0, -math.inf))
        call = call._replace(mask=T.where(attn_mask, seen, hidden))
    chosen = _backend(call)
    if chosen == SDPBackend.MATH:
        return _unfused(call)
    try:
        return _flash(call) if chosen == SDPBackend.FLASH_ATTENTION else _memory_efficient(call)
    except (ValueError, RuntimeError) as error:
        if not str(error).startswith(("(InvalidArgument)", "(NotFound)")):
            raise
        paddle_rejects(error)  # Such as a device without the kernel, where the first release ran.
        return _unfused(call)


def _backend(call: _Call) -> SDPBackend:
    if any(0 in x.shape for x in call[:3]):
        return SDPBackend.MATH
    machine = current_machine()
    if machine.place.paddle.backend.attention == "flash":
        return SDPBackend.FLASH_ATTENTION
    device = machine.place if machine.mode.is_static else call.q._place
    can_fuse = device.paddle.backend.attention == "chosen"
    suits = {
        SDPBackend.FLASH_ATTENTION: can_fuse and _suits_flash(call, device),
        SDPBackend.EFFICIENT_ATTENTION: can_fuse and _suits_memory_efficient(call, device),
        SDPBackend.MATH: True,
    }
    for backend in _get_backend_priority():
        if backend in _get_enabled_backends() and suits[backend]:
            return backend
    raise RuntimeError("No available backend for scaled_dot_product_attention was found.")


def _suits_flash(call: _Call, device: Device) -> bool:
    width, *others = {x.shape[-1] for x in call[:3]}
    return (
        (8, 0) <= device.paddle.place.capability <= _NEWEST_CAPABILITY
        and _fused_dtype(call, device) in HALVES
        and not others
        and width <= WIDEST_FLASH_HEAD
        and width % 8 == 0
        and (not call.is_causal or call.q.shape[1] == call.k.shape[1])
        and call.scale is None
    )


def _suits_memory_efficient(call: _Call, device: Device) -> bool:
    capability, dtype = device.paddle.place.capability, _fused_dtype(call, device)
    is_half = dtype in HALVES
    has_tensor_cores = capability[0] >= (7 if is_half else 8)
    alignment = 1 if not has_tensor_cores else 8 if is_half else 4
    return (
        (5, 0) <= capability <= _NEWEST_CAPABILITY
        and dtype is not None
        and all(x.shape[-1] % alignment == 0 for x in call[:3])
        and (call.is_causal or call.mask is None or call.mask.shape[-1] % 8 == 0)
    )


def _fused_dtype(call: _Call, device: Device) -> DType | None:
    """The dtype of q, k and v, before any cast of AMP's, if a fused kernel could take it."""
    dtype, *others = {x._array.dtype for x in call[:3]}
    has_bfloat16 = "bfloat16" in device.paddle.amp.reported_dtypes
    is_taken = dtype in (FLOAT16, FLOAT32) or (dtype == BFLOAT16 and has_bfloat16)
    return dtype if is_taken and not others else None


def _flash(call: _Call) -> Tensor:
    """Paddle passes no scale, even on a device that always takes this backend."""
    q, k, v, mask = call[:4]
    if mask is not None and mask.ndim == 2:
        mask = T.expand(mask, [q.shape[0], 1, *mask.shape])
    elif mask is not None and mask.ndim == 3:
        mask = T.unsqueeze(mask, 1)
    is_test = not call.training
    return flash_attn(q, k, v, None, mask, call.dropout, call.is_causal, is_test=is_test)[0]


def _memory_efficient(call: _Call) -> Tensor:
    q, mask, heads = call.q, None if call.is_causal else call.mask, call.q.shape[2]
    k, v = _repeated(call)
    if mask is not None and mask.ndim == 4 and mask.shape[0] != 1 and mask.shape[1] != heads:
        mask = T.expand(mask, [mask.shape[0], heads, *mask.shape[2:]])
    scale = -1.0 if call.scale is None else call.scale
    settings = call.is_causal, call.dropout, scale, not call.training
    return memory_efficient_attention(q, k, v, mask, None, None, None, None, -1, -1, *settings)[0]


def _unfused(call: _Call) -> Tensor:
    q, k, v = (T.transpose(x, [0, 2, 1, 3]) for x in (call.q, *_repeated(call)))
    scale = call.scale or 1 / math.sqrt(q.shape[-1] or 1)
    scores = T.matmul(q * scale, k, transpose_y=True)
    if call.is_causal:
        weights = _causal_softmax(scores)
    else:
        weights = softmax(scores if call.mask is None else scores + call.mask)
    if call.dropout > 0:
        weights = dropout(weights, call.dropout, training=call.training)
    return T.transpose(T.matmul(weights, v), [0, 2, 1, 3])


def _causal_softmax(scores: Tensor) -> Tensor:
    # Not at the top, since it imports this package.
    from simamp.paddle.incubate.operators.softmax_mask_fuse_upper_triangle import (
        softmax_mask_fuse_upper_triangle,
    )

    queries, keys = scores.shape[-2:]
    can_fuse = current_machine().place.paddle.backend.attention == "chosen"
    if can_fuse and queries == keys and 32 <= keys <= 16384:
        return softmax_mask_fuse_upper_triangle(scores)
    return softmax(scores + T.triu(T.full_like(scores, -1e4), 1))


def _repeated(call: _Call) -> list[Tensor]:
    """The keys and values, with each head repeated for the query heads that share it."""
    shared = [call.k, call.v]
    repeats = call.q.shape[2] // call.k.shape[2] if call.k.shape[2] else 1
    if repeats == 1:
        return shared
    shared = [T.unsqueeze(x, 3) for x in shared]
    shared = [T.expand(x, [-1, -1, -1, repeats, -1]) for x in shared]
    return [T.flatten(x, 2, 3) for x in shared]


def _as_first_released(call: _Call) -> Tensor:
    """Unfused on every device, and from other ops than Paddle's."""
    heads, mask = call.q.shape[2], call.mask
    q, k, v = (T.transpose(_tiled(x, heads), [0, 2, 1, 3]) for x in call[:3])
    scores = T.matmul(q * (call.scale or 1 / math.sqrt(q.shape[-1])), k, transpose_y=True)
    if call.is_causal:
        size = scores.shape[-2:]
        mask = T.full_like(scores, -1e4) if -1 in size else T.full(size, -1e4, scores.dtype)
        scores = scores + T.triu(mask, 1)
    elif mask is not None:
        if mask._array.dtype == BOOL:
            zero = T.zeros([], scores.dtype)
            mask = T.where(mask, zero, T.full_like(zero, -math.inf))
        scores = scores + mask
    weights = dropout(softmax(scores), call.dropout, training=call.training)
    return T.transpose(T.matmul(weights, v), [0, 2, 1, 3])


def _tiled(x: Tensor, heads: int) -> Tensor:
    repeats = heads // x.shape[2]
    return x if repeats == 1 else T.flatten(T.tile(T.unsqueeze(x, 3), [1, 1, 1, repeats, 1]), 2, 3)
