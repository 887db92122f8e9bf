"""Where Paddle's CUDA kernels are other algorithms than the ops' own formulas."""

from simamp.kernels.cuda import (
    activations,
    clamps,
    confirmed,
    cudnn,
    depthwise,
    functors,
    gelu,
    layer_norm,
    normalization,
    optimizers,
    powers,
    products,
    random,
    reductions,
    rms_norm,
    softmax,
)

__all__ = [
    "activations",
    "clamps",
    "confirmed",
    "cudnn",
    "depthwise",
    "functors",
    "gelu",
    "layer_norm",
    "normalization",
    "optimizers",
    "powers",
    "products",
    "random",
    "reductions",
    "rms_norm",
    "softmax",
]
