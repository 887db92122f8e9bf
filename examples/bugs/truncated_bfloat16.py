"""The CPU truncated to bfloat16 while the GPU rounded (Paddle pull request 65084)."""

import paddle

print(*(f"{bits:#06x}" for bits in paddle.to_tensor([0.33333, 65504]).astype("bfloat16").numpy()))
