"""Where Paddle's CUDA kernels are other algorithms than the ops' own formulas."""

from simamp.kernels.cuda import activations, clamps, confirmed, normalization, reductions, softmax

__all__ = ["activations", "clamps", "confirmed", "normalization", "reductions", "softmax"]
