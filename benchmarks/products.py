"""Matrix products: against mmasim and BLAS, on two threads, and on awkward operands."""

import time
import tracemalloc
from functools import partial

import numpy as np
from timing import best, environment, ratio, report, report_ratio, with_each_kernel_set

import simamp
from simamp import paddle
from simamp.arithmetic.formats import BFLOAT16
from simamp.arithmetic.fused_product import fused_product

FORMATS = {"float16": np.float16, "bfloat16": BFLOAT16, "tf32": np.float32}
normal = np.random.default_rng(0).standard_normal


def product(a, b, device, dtype=np.float16):
    return partial(simamp.mma, a.astype(dtype), b.astype(dtype), device=device)


def mmasim_band(a, b):
    """One band of rows of the product, at mmasim's best tiling, and the number of bands."""
    import torch
    from mmasim.nv_ptx.sim import MMA

    torch.set_num_threads(1)
    unit = MMA("Hopper", "m16n8k16.f32.f16.f16.f32")
    left, right = torch.tensor(a).half(), torch.tensor(b).half()

    def band(rows):
        return partial(unit, left[:rows], right, torch.zeros(rows, len(b.T)))

    rows = min((4, 8, 16, 32, 64), key=lambda rows: best(band(rows), 3) / rows)
    return band(rows), len(a) / rows


def units():
    a, b = normal((2, 256, 256))
    base, (band, bands) = product(a, b, "h100"), mmasim_band(a, b)
    report(
        "256-cubed float16 on h100: times as fast as mmasim",
        *with_each_kernel_set(lambda: bands * ratio(band, base, seconds=6)),
    )
    cases = [
        ("h100", "bfloat16"),
        ("h100", "tf32"),
        *((name, "float16") for name in ("a100", "v100", "mi100", "mi250", "mi300x")),
    ]
    for device, name in cases:
        title = f"the same in {name} on {device}: time against that"
        report_ratio(title, product(a, b, device, FORMATS[name]), base)

    x, y = normal((2, 512, 512), np.float32)
    exact = product(x, y, "cpu", np.float32)
    report_ratio("exact float32, 512-cubed: time against BLAS", exact, lambda: x @ y)
    chain = partial(fused_product, x, y)
    report_ratio("the same as a fused chain: time against BLAS", chain, lambda: x @ y)

    large = product(*normal((2, 1024, 1024)), "h100")

    def on_two_threads():
        with environment(SIMAMP_THREADS="2"):
            large()

    def memory():
        tracemalloc.start()
        result = large()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / sum(array.nbytes for array in (*large.args, result))

    title = "1024-cubed: two threads against one, in wall time"
    report_ratio(title, large, on_two_threads, seconds=15, clock=time.perf_counter)
    report("1024-cubed: peak memory against operands and result", *with_each_kernel_set(memory))


def cliffs():
    """Each against an ordinary product with as many multiplications, or of the same shapes."""
    a, b = normal((2, 256, 256))
    spread = np.ldexp(a, np.random.default_rng(1).integers(-60, 60, a.shape))
    cases = {
        "subnormal operand": (a * 1e-6, b, np.float16),
        "inf and NaN": (np.where(a > 1, np.inf, np.where(a < -2, np.nan, a)), b, np.float16),
        "all zeros": (0 * a, 0 * b, np.float16),
        "constant": (0 * a + 0.1, 0 * b + 0.3, np.float16),
        "exponents from -60 to 60": (spread, spread.T, BFLOAT16),
    }
    for device in ("a100", "cpu"):
        for title, (x, y, dtype) in cases.items():
            dtype = np.float32 if device == "cpu" else dtype
            awkward, ordinary = product(x, y, device, dtype), product(a, b, device, dtype)
            report_ratio(f"{title}, on {device}", awkward, ordinary, seconds=1)

    shapes = {
        "skinny: 16 x 4096 x 256": ((16, 4096), (4096, 256)),
        "skinny: 4096 x 1024 x 4": ((4096, 1024), (1024, 4)),
        "deep: 8 x 262144 x 8": ((8, 262144), (262144, 8)),
        "4096 products of 16-cubed": ((4096, 16, 16), (4096, 16, 16)),
    }
    square = a.astype(np.float32), b.astype(np.float32)
    for title, pair in shapes.items():
        x, y = (normal(shape, np.float32) for shape in pair)
        report_ratio(title, product(x, y, "a100"), product(a, b, "a100"))
        blas = ratio(partial(np.matmul, x, y), partial(np.matmul, *square), seconds=1)
        report("  the same ratio for float32 BLAS", blas)

    def convolution(groups):
        x = paddle.randn([8, 64, 32, 32], "float16")
        weight = paddle.randn([64, 64 // groups, 3, 3], "float16")
        x.stop_gradient = weight.stop_gradient = False
        return lambda: paddle.nn.functional.conv2d(x, weight, padding=1, groups=groups).backward()

    title = "depthwise against dense convolution of the same image"
    report_ratio(title, convolution(64), convolution(1))
