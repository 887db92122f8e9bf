"""The busiest parameter updates as recipes (see `lanes.py`), so that each takes one pass."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.arithmetic.fused import multiply_add


def unfused(a: Array, b: Array, c: Array) -> Array:
    return a * b + c


def adam(p: Array, g: Array, m: Array, v: Array, *rest: Array, fuses: bool) -> tuple[Array, ...]:
    keep, beta1, beta2, correction, epsilon, stride, *largest = rest
    mad = multiply_add if fuses else unfused
    m = mad(1 - beta1, g, beta1 * m)
    v = mad((1 - beta2) * g, g, beta2 * v)
    largest = [np.where((v >= before) | np.isnan(v), v, before) for before in largest]
    spread = np.sqrt(largest[0] if largest else v) / correction + epsilon
    return mad(m / spread, stride, p * keep), m, v, *largest


def fused_momentum(
    p: Array, g: Array, v: Array, *constants: Array, decays: bool, nesterov: bool
) -> tuple[Array, Array]:
    (rate, mu, rescale, decay), fma = constants, multiply_add

    def pushed(v: Array) -> Array:
        return fma(v, mu, fma(decay, p, g * rescale)) if decays else fma(g, rescale, v * mu)

    v = pushed(v)
    return fma(-rate, pushed(v) if nesterov else v, p), v
