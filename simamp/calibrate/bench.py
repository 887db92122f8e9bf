"""What an experiment works with: its operands, and the Paddle that it runs on.

This text is pasted into the probe, so it uses only numpy, and the Python that Paddle supports.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

# Operands. They come from integer arithmetic alone, so every machine makes the same ones.

SIGNIFICANDS = {"float32": 24, "float16": 11, "bfloat16": 8}
FLOATS, HALVES = ("float32", "float16", "bfloat16"), ("float16", "bfloat16")


def words(seed: int, count: int) -> Any:
    """SplitMix64's output function on a counter."""
    z = np.arange(1, count + 1, dtype=np.uint64) + np.uint64(seed << 32)
    for factor, shift in (
        (0x9E3779B97F4A7C15, 30),
        (0xBF58476D1CE4E5B9, 27),
        (0x94D049BB133111EB, 31),
    ):
        z = z * np.uint64(factor)
        z = z ^ (z >> np.uint64(shift))
    return z


def noise(seed: int, shape: Any, dtype: str = "float32", low: int = -2, high: int = 2) -> Any:
    """Values of either sign that `dtype` holds exactly, with sizes from 2**low up to 2**high."""
    bits = SIGNIFICANDS[dtype] - 1
    z = (words(seed, math.prod(shape)) >> np.uint64(1)).astype(np.int64).reshape(shape)
    whole = ((1 << bits) + (z & ((1 << bits) - 1))) * (1 - 2 * (z >> 30 & 1))
    exponent = (low + (z >> 32) % (high - low) - bits).astype(np.int32)
    return np.ldexp(whole.astype(np.float32), exponent)


def cancelling(seed: int, m: int, n: int, k: int, dtype: str) -> tuple[Any, Any]:
    """Two matrices whose exact product is zero, so that a computed one is all rounding error."""
    a, b = noise(seed, (m, k), dtype, -3, 5), noise(seed + 1, (k, n), dtype, -3, 5)
    shuffled = np.argsort(words(seed + 2, k), kind="stable")
    terms, opposites, unpaired = np.split(shuffled, [k // 2, k - k % 2])
    a[:, opposites], b[opposites] = a[:, terms], -b[terms]
    a[:, unpaired] = 0
    return a, b


class Bench:
    """What an experiment works with. Each seed gives other inputs."""

    def __init__(self, paddle: Any, seed: int) -> None:
        self.paddle, self.functional, self.seed = paddle, paddle.nn.functional, seed

    def tensor(self, values: Any, dtype: str = "float32", *, learns: bool = False) -> Any:
        x = self.paddle.to_tensor(np.ascontiguousarray(values, np.float32))
        x = x if dtype == "float32" else x.astype(dtype)
        x.stop_gradient = not learns
        return x

    def noise(self, *shape: int, dtype: str = "float32", learns: bool = False) -> Any:
        self.seed += 1
        return self.tensor(noise(self.seed, shape, dtype), dtype, learns=learns)

    def values(self, result: Any) -> Any:
        """A tensor, or anything else that numpy takes, as a row of float32."""
        if isinstance(result, self.paddle.Tensor):
            result = result.numpy()
            if result.dtype == np.uint16:  # This is how Paddle hands out bfloat16.
                result = (result.astype(np.uint32) << np.uint32(16)).view(np.float32)
        return np.asarray(result, np.float32).ravel()

    def product(self, kind: str, a: Any, b: Any, dtype: str) -> Any:
        """a @ b by matmul, or by a 1 x 1 convolution over an image with a pixel for each column."""
        if kind == "matmul":
            return self.paddle.matmul(self.tensor(a, dtype), self.tensor(b, dtype))
        image, weight = b.reshape(1, len(b), 2, -1), a[:, :, None, None]
        return self.functional.conv2d(self.tensor(image, dtype), self.tensor(weight, dtype))

    def ops_of(self, call: Callable[[], Any]) -> set[str]:
        """The names of the ops that a call issues."""
        core = self.paddle.base.core
        self.paddle.set_flags({"FLAGS_low_precision_op_list": 1})
        try:
            core.clear_low_precision_op_list()
            call()
            return set(core.get_low_precision_op_list())
        finally:
            self.paddle.set_flags({"FLAGS_low_precision_op_list": 0})
