"""Fused attention. Flash attention gives its result, weights, logs of sums, and seed and offset."""

from typing import Any

from simamp.arithmetic.random import Stream
from simamp.engine.mode import drawing
from simamp.framework.arguments import Scalar, number
from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Op, Tensor, run
from simamp.ops import attention as ops

__all__ = [
    "flash_attn", "flash_attn_qkvpacked", "flash_attn_unpadded", "flash_attn_varlen_qkvpacked",
    "flashmask_attention", "memory_efficient_attention",
]  # fmt: skip


def flash_attn(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    fixed_seed_offset: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Tensor, ...]:
    settings = _settings(fixed_seed_offset, dropout, causal, return_softmax, is_test, rng_name)
    return _run(ops.FlashAttention(**settings), q, k, v, fixed_seed_offset, attn_mask)


def flash_attn_qkvpacked(
    qkv: Tensor,
    fixed_seed_offset: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Tensor, ...]:
    settings = _settings(fixed_seed_offset, dropout, causal, return_softmax, is_test, rng_name)
    return _run(ops.PackedFlashAttention(**settings), qkv, fixed_seed_offset, attn_mask)


def flash_attn_unpadded(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    fixed_seed_offset: Tensor | None,
    attn_mask: Tensor | None,
    max_seqlen_q: Scalar,
    max_seqlen_k: Scalar,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Tensor, ...]:
    op = ops.UnpaddedFlashAttention(
        scale=float(scale),
        longest=_longest(max_seqlen_q, max_seqlen_k),
        **_settings(fixed_seed_offset, dropout, causal, return_softmax, is_test, rng_name),
    )
    return _run(op, q, k, v, cu_seqlens_q, cu_seqlens_k, fixed_seed_offset, attn_mask)[:2]


def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    fixed_seed_offset: Tensor | None,
    attn_mask: Tensor | None,
    max_seqlen_q: Scalar,
    max_seqlen_k: Scalar,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
    varlen_padded: bool = True,
) -> tuple[Tensor, ...]:
    op = ops.UnpaddedPackedFlashAttention(
        scale=float(scale),
        longest=_longest(max_seqlen_q, max_seqlen_k),
        is_padded=varlen_padded,
        **_settings(fixed_seed_offset, dropout, causal, return_softmax, is_test, rng_name),
    )
    return _run(op, qkv, cu_seqlens_q, cu_seqlens_k, fixed_seed_offset, attn_mask)[:2]


def flashmask_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    startend_row_indices: Tensor,
    fixed_seed_offset: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Tensor, ...]:
    settings = _settings(fixed_seed_offset, dropout, causal, return_softmax, is_test, rng_name)
    op = ops.FlashMaskAttention(**settings)
    return _run(op, q, k, v, startend_row_indices, fixed_seed_offset)


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    causal_diagonal: Tensor | None,
    seqlen_k: Tensor | None,
    max_seqlen_q: Scalar,
    max_seqlen_k: Scalar,
    causal: bool,
    dropout_p: float,
    scale: float,
    is_test: bool,
) -> tuple[Tensor, ...]:
    refuse("_C_ops.memory_efficient_attention", causal_diagonal=causal_diagonal, seqlen_k=seqlen_k)
    op = ops.MemoryEfficientAttention(
        scale=None if scale < 0 else float(scale),
        longest=None if cu_seqlens_q is None else _longest(max_seqlen_q, max_seqlen_k),
        **_settings(None, dropout_p, causal, False, is_test, ""),
    )
    out, _, lse, seed = _run(op, query, key, value, bias, cu_seqlens_q, cu_seqlens_k)
    return out, lse, seed


def _settings(
    seed: Tensor | None, dropout: float, causal: bool, weights: bool, is_test: bool, rng_name: str
) -> dict[str, Any]:
    """As in Paddle, a rate of dropout moves the generator even at inference."""
    draws = dropout > 0 and seed is None
    refuse("_C_ops.flash_attn", rng_name=(draws and rng_name) or None)
    return {
        "is_causal": bool(causal),
        "dropout": 0.0 if is_test else float(dropout),
        "stream": Stream(0, 0) if draws else None,
        "gives_weights": bool(weights),
        "widens_mask": current_machine().place.paddle.backend.attention == "flash",
    }


def _longest(queries: Scalar, keys: Scalar) -> tuple[int, int]:
    return int(number(queries)), int(number(keys))


def _run(op: Op, *inputs: Tensor | None) -> tuple[Tensor, ...]:
    machine = current_machine()
    if not machine.mode.is_static:  # A recorded op draws when it runs.
        op = drawing(machine, op, tuple(x if x is None else x._array for x in inputs))
    return tuple(run.outputs(op, *inputs))
