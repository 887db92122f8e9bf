"""Rotary position embeddings."""

from simamp.framework.tensor import Tensor, run
from simamp.ops.rotary import Rotary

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
    op = Rotary(use_neox_rotary_style, time_major, rotary_emb_base)
    return tuple(run.outputs(op, q, k, v, sin, cos, position_ids))
