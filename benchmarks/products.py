"""Matrix products: against mmasim and BLAS, on two threads, and on awkward operands."""

import time
import tracemalloc

import numpy as np
from timing import best, environment, report, with_each_kernel_set

import simamp
from simamp import paddle
from simamp.arithmetic.formats import BFLOAT16

FORMATS = {"float16": np.float16, "bfloat16": BFLOAT16, "tf32": np.float32}
normal = np.random.default_rng(0).standard_normal


def product_time(a, b, device="h100", **options):
    return best(lambda: simamp.mma(a, b, device=device), **options)


def mmasim_time(a, b):
    """At its best tiling. One band of rows is timed, and stands for all."""
    import torch
    from mmasim.nv_ptx.sim import MMA

    torch.set_num_threads(1)
    unit, left, right = MMA("Hopper", "m16n8k16.f32.f16.f16.f32"), torch.tensor(a), torch.tensor(b)

    def band(rows):
        return (
            best(lambda: unit(left[:rows], right, torch.zeros(rows, len(b.T))), 2) * len(a) / rows
        )

    return min(map(band, (4, 8, 16, 32, 64)))


def units():
    a, b = normal((2, 256, 256)).astype(np.float16)
    base, peer = np.array(with_each_kernel_set(lambda: product_time(a, b))), mmasim_time(a, b)
    report("256-cubed float16 on h100: times as fast as mmasim", *(peer / base))
    cases = [
        ("h100", "bfloat16"),
        ("h100", "tf32"),
        *((name, "float16") for name in ("a100", "v100", "mi100", "mi250", "mi300x")),
    ]
    for device, name in cases:
        x, y = normal((2, 256, 256)).astype(FORMATS[name])
        times = with_each_kernel_set(lambda x=x, y=y, device=device: product_time(x, y, device))
        report(f"the same in {name} on {device}: time against that", *(times / base))

    x, y = normal((2, 512, 512), np.float32)
    blas = best(lambda: x @ y)
    report(
        "exact float32, 512-cubed: time against BLAS",
        *with_each_kernel_set(lambda: product_time(x, y, "cpu") / blas),
    )

    x, y = normal((2, 1024, 1024)).astype(np.float16)

    def speedup():
        times = []
        for threads in "12":
            with environment(SIMAMP_THREADS=threads):
                times.append(product_time(x, y, repeats=3, clock=time.perf_counter))
        return times[0] / times[1]

    def memory():
        tracemalloc.start()
        simamp.mma(x, y, device="h100")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / (x.nbytes + y.nbytes + 2 * x.nbytes)

    report("1024-cubed: two threads against one, in wall time", *with_each_kernel_set(speedup))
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
            pairs = [(x.astype(dtype), y.astype(dtype)), (a.astype(dtype), b.astype(dtype))]
            ratios = with_each_kernel_set(
                lambda p=pairs, d=device: product_time(*p[0], d) / product_time(*p[1], d)
            )
            report(f"{title}, on {device}", *ratios)

    ordinary = np.array(
        with_each_kernel_set(
            lambda: product_time(a.astype(np.float16), b.astype(np.float16), "a100")
        )
    )
    shapes = {
        "skinny: 16 x 4096 x 256": ((16, 4096), (4096, 256)),
        "skinny: 4096 x 1024 x 4": ((4096, 1024), (1024, 4)),
        "deep: 8 x 262144 x 8": ((8, 262144), (262144, 8)),
        "4096 products of 16-cubed": ((4096, 16, 16), (4096, 16, 16)),
    }
    for title, pair in shapes.items():
        x, y = (normal(shape).astype(np.float16) for shape in pair)
        report(
            title, *(with_each_kernel_set(lambda x=x, y=y: product_time(x, y, "a100")) / ordinary)
        )

    def convolution(groups):
        x = paddle.randn([8, 64, 32, 32], "float16")
        weight = paddle.randn([64, 64 // groups, 3, 3], "float16")
        x.stop_gradient = weight.stop_gradient = False
        return best(
            lambda: paddle.nn.functional.conv2d(x, weight, padding=1, groups=groups).backward(), 2
        )

    report(
        "depthwise against dense convolution of the same image",
        *with_each_kernel_set(lambda: convolution(64) / convolution(1)),
    )
