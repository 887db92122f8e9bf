"""The formula of flash attention is the library's own order of steps."""

from simamp.kernels.cuda.families import CUDA2
from simamp.ops import attention as ops

# A card's results bear this out, but they came from PyTorch's build: so it is not `measured`.
_FLASH = (
    ops.FlashAttention, ops.FlashMaskAttention, ops.PackedFlashAttention,
    ops.UnpaddedFlashAttention, ops.UnpaddedPackedFlashAttention,
)  # fmt: skip
CUDA2.confirm("forward", *_FLASH)
CUDA2.confirm("backward", *_FLASH)
