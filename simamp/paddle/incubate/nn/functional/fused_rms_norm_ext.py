"""RMS normalization, which also gives the inverse deviation."""

from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops

__all__ = ["fused_rms_norm_ext"]


def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    return _C_ops.fused_rms_norm_ext(x, scale, epsilon)
