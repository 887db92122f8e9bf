"""Replays the whole products that were recorded on an H100."""

import hashlib

from simamp import paddle
from tests.h100_inputs import operand


def tensor(array):
    return paddle.to_tensor(array.astype("float32")).astype(array.dtype.name)


def digest(result):
    return hashlib.sha256(result.numpy().tobytes()).hexdigest()


def product(case):
    """`case` has a dtype, a seed, a mode (the layout), and the sizes batch, m, k and n."""
    dtype, seed, layout = case["dtype"], int(case["seed"]), case["mode"]
    batch, m, k, n = (int(case[size]) for size in ("batch", "m", "k", "n"))
    leading = (batch,) if batch > 1 else ()
    a = operand(seed, (*leading, m, k), dtype)
    b = operand(seed + 1, (*leading, k, n), dtype, exponent=-3)
    if layout == "linear":
        return paddle.nn.functional.linear(*map(tensor, (a, b, operand(seed + 2, (n,), dtype))))
    transposes = [letter == "T" for letter in layout]
    stored = (x.swapaxes(-1, -2) if t else x for x, t in zip((a, b), transposes, strict=True))
    return paddle.matmul(*map(tensor, stored), *transposes)
