"""Rotary position embeddings."""

from simamp.framework.mismatch import paddle_rejects
from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops

__all__ = ["fused_rotary_position_embedding"]


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor | None, ...]:
    if (sin is None or cos is None) and (position_ids is not None or not use_neox_rotary_style):
        paddle_rejects(AssertionError("position_ids and rotating by halves need sin and cos."))
    return _C_ops.fused_rotary_position_embedding(
        q, k, v, sin, cos, position_ids, use_neox_rotary_style, time_major, rotary_emb_base
    )
