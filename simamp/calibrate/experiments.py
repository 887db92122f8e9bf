"""Small Paddle programs whose results reveal how a device computes.

Like the bench, this text is pasted into the probe.
Calibration runs the same functions on simulated devices until one gives the card's results.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from simamp.calibrate.bench import FLOATS, HALVES, SIGNIFICANDS, Bench, cancelling, noise

#: By name, such as "casts float16": the function, and its arguments after the bench.
EXPERIMENTS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {}


def experiment(*choices: Any) -> Callable[[Any], Any]:
    """Makes an experiment for each combination of the choices. It gives a list of results."""

    def register(function: Any) -> Any:
        for arguments in itertools.product(*choices):
            EXPERIMENTS[" ".join((function.__name__, *arguments))] = function, arguments
        return function

    return register


# Rounding and flushing


@experiment(HALVES)
def casts(on: Bench, dtype: str) -> Any:
    ties = 1 + np.arange(1, 16, 2) * 2.0 ** -SIGNIFICANDS[dtype]
    return [on.noise(32).astype(dtype), on.tensor(ties).astype(dtype)]


@experiment(FLOATS)
def subnormals(on: Bench, dtype: str) -> Any:
    tiny = noise(on.seed, (16,), "bfloat16") * 2.0 ** (-8 if dtype == "float16" else -64)
    factor = np.full(16, 2.0 ** (-9 if dtype == "float16" else -65))
    return [on.values(on.tensor(tiny, dtype) * on.tensor(factor, dtype)) == 0]


WIDTH_CALLS: dict[str, Callable[[Bench, Any], Any]] = {
    "elementwise_add": lambda on, x: x + on.noise(8, 8),
    "elementwise_sub": lambda on, x: x - on.noise(8, 8),
    "elementwise_mul": lambda on, x: x * on.noise(8, 8),
    "elementwise_div": lambda on, x: x / on.noise(8, 8),
    "exp": lambda on, x: x.exp(),
    "tanh": lambda on, x: x.tanh(),
    "gelu": lambda on, x: on.functional.gelu(x),
    "reduce_sum": lambda on, x: x.sum(1),
    "reduce_mean": lambda on, x: x.mean(1),
    "softmax": lambda on, x: on.functional.softmax(x),
    "layer_norm": lambda on, x: on.functional.layer_norm(x, 8),
    "matmul_v2": lambda on, x: x @ on.noise(8, 8),
}


@experiment(WIDTH_CALLS)
def width(on: Bench, op: str) -> Any:
    """Whether a float32 kernel's results all fit a half type, as they do if it works in one."""
    bits = on.values(WIDTH_CALLS[op](on, on.noise(8, 8))).view(np.uint32)
    return [not (bits % (1 << 24 - SIGNIFICANDS[dtype])).any() for dtype in HALVES]


# Products

KINDS = ("matmul", "conv")
SPLIT_DEPTH = 256


@experiment(KINDS, FLOATS)
def inputs(on: Bench, kind: str, dtype: str) -> Any:
    """A product with the identity adds nothing up, and shows what the inputs are converted to."""
    a = noise(on.seed, (8, 64), dtype, -8, 2)
    scales = (1,) if dtype == "float16" else (1, 2**20)
    return [on.product(kind, a * scale, np.eye(64), dtype) for scale in scales]


@experiment()
def large_conv(on: Bench) -> Any:
    """Likewise, at a size from which cuDNN finds TF32 worth its while."""
    return [on.product("conv", noise(on.seed, (128, 32)), np.tile(np.eye(32), 48), "float32")]


@experiment(FLOATS)
def splits(on: Bench, dtype: str) -> Any:
    """Row i adds a tiny term, then a huge one at i and its negative. A cut there loses the tiny."""
    a = np.eye(SPLIT_DEPTH) - np.eye(SPLIT_DEPTH, k=1)
    a, b = a * 2.0**7, np.full((SPLIT_DEPTH, 8), 2.0**7)
    a[[0, -1]] = 0
    a[:, 0], b[0] = 2.0**-7, 2.0**-7
    return [on.values(on.product("matmul", a, b, dtype))[::8] == 0]


@experiment(KINDS, FLOATS)
def chain(on: Bench, kind: str, dtype: str) -> Any:
    """The rounding errors of a short inner product, which are the matrix unit's signature."""
    return [on.product(kind, *cancelling(on.seed, 8, 16, 64, dtype), dtype)]


@experiment(FLOATS)
def first_run(on: Bench, dtype: str) -> Any:
    """Likewise, with zeros behind it, so that the rounding of partial sums does not drown it."""
    a, b = cancelling(on.seed, 8, 8, 32, dtype)
    return [
        on.product("matmul", np.pad(a, ((0, 0), (0, 224))), np.pad(b, ((0, 224), (0, 0))), dtype)
    ]


@experiment()
def tf32_chain(on: Bench) -> Any:
    if not on.paddle.is_compiled_with_cuda():
        return []
    before = on.paddle.get_flags("FLAGS_cublas_allow_tf32")
    on.paddle.set_flags({"FLAGS_cublas_allow_tf32": True})
    try:
        return chain(on, "matmul", "float32")
    finally:
        on.paddle.set_flags(before)


@experiment(FLOATS)
def subnormal_inputs(on: Bench, dtype: str) -> Any:
    a = np.sign(noise(on.seed, (8, 8))) * 2.0 ** (-16 if dtype == "float16" else -128)
    return [on.values(on.product("matmul", a, np.eye(8) * 2**12, dtype)) == 0]


@experiment()
def batched(on: Bench) -> Any:
    return [on.noise(2, 8, 64, dtype="float16") @ on.noise(2, 64, 8, dtype="float16")]


@experiment(FLOATS)
def long_product(on: Bench, dtype: str) -> Any:
    """A classifier's shape, for which a library may cut the inner dimension into runs."""
    return [on.product("matmul", *cancelling(on.seed, 32, 10, 2048, dtype), dtype)]


@experiment(FLOATS)
def taps(on: Bench, dtype: str) -> Any:
    """A 3 x 3 convolution whose terms cancel, which shows the order of channels and taps."""
    a, b = cancelling(on.seed, 16, 4, 64 * 9, dtype)
    image, weight = b.T.reshape(4, 64, 3, 3), a.reshape(16, 64, 3, 3)
    return [on.functional.conv2d(on.tensor(image, dtype), on.tensor(weight, dtype))]


# Sums, functions and kernels


@experiment()
def accumulator(on: Bench) -> Any:
    """Small whole numbers, whose sum is exact in float32 in any order."""
    return [on.tensor(np.round(noise(on.seed, (16, 64), low=5, high=9))).sum(1)]


@experiment()
def sums(on: Bench) -> Any:
    return [on.noise(8, 1000).sum(1), on.noise(300, 16).sum(0), on.noise(5000).sum()]


@experiment()
def long_sums(on: Bench) -> Any:
    """So long that a card shares them out among its processors."""
    x = on.tensor(np.resize(noise(on.seed, (8191,)), 1 << 21))
    return [x.sum(), x.reshape([4, -1]).sum(1), x.reshape([-1, 64]).sum(0)]


@experiment(HALVES)
def add_n(on: Bench, dtype: str) -> Any:
    return [on.paddle.add_n([on.noise(32, dtype=dtype) for _ in range(6)])]


@experiment(("exp", "log", "tanh", "erf", "rsqrt", "sin", "cos"))
def function(on: Bench, name: str) -> Any:
    x = noise(on.seed, (128,))
    return [getattr(on.paddle, name)(on.tensor(abs(x) if name in ("log", "rsqrt") else x))]


KERNEL_CALLS: dict[str, Callable[[Bench, Any], Any]] = {
    "softmax": lambda on, x: on.functional.softmax(x),
    "log_softmax": lambda on, x: on.functional.log_softmax(x),
    "layer_norm": lambda on, x: on.functional.layer_norm(x, 40, on.noise(40), on.noise(40)),
    "gelu": lambda on, x: on.functional.gelu(x),
    "sigmoid": lambda on, x: on.functional.sigmoid(x),
    "mean": lambda on, x: x.mean(1),
}


@experiment(KERNEL_CALLS)
def kernel(on: Bench, name: str) -> Any:
    x = on.noise(3, 40, learns=True)
    y = KERNEL_CALLS[name](on, x)
    y.backward(on.noise(*y.shape))
    return [y, x.grad]


@experiment()
def random(on: Bench) -> Any:
    on.paddle.seed(on.seed)
    return [on.paddle.rand([16]), on.paddle.randn([16])]


# Where Paddle's builds differ


@experiment(HALVES)
def scalars(on: Bench, dtype: str) -> Any:
    return [on.noise(64, dtype=dtype) * 0.1]


def unscale(on: Bench, gradients: Any, scale: float) -> Any:
    tensors = [on.tensor(gradient) for gradient in gradients]
    _, found = on.paddle._C_ops.check_finite_and_unscale_(tensors, on.tensor([scale]))
    return [found, *tensors]


@experiment()
def overflow_test(on: Bench) -> Any:
    """Gradients that are finite until they are unscaled."""
    return unscale(on, [noise(on.seed, (4,), low=120, high=124)], 2.0**-20)[:1]


@experiment()
def after_overflow(on: Bench) -> Any:
    before, after = noise(on.seed, (2, 4))
    found, first, _, last = unscale(on, [before, [np.inf], after], 4)
    return [found, first, last]


OPTIMIZERS: dict[str, tuple[str, dict[str, float]]] = {
    "sgd": ("SGD", {}),
    "momentum": ("Momentum", {"momentum": 0.25}),
    "adam": ("Adam", {}),
    "adamw": ("AdamW", {}),
    "rmsprop": ("RMSProp", {"rho": 0.5}),
    "adadelta": ("Adadelta", {"rho": 0.5, "epsilon": 1.0}),
}


@experiment(OPTIMIZERS)
def master_weights(on: Bench, name: str) -> Any:
    """Steps too small for float16 add up only in a float32 copy of the weight."""
    start = on.tensor(np.full(4, 1 + on.seed % 7 / 8), "float16")
    weight = on.paddle.create_parameter([4], "float16")
    weight.set_value(start)
    kind, settings = OPTIMIZERS[name]
    optimizer = getattr(on.paddle.optimizer, kind)(2e-4, parameters=[weight], **settings)
    optimizer._multi_precision = True  # As `paddle.amp.decorate` does.
    for _ in range(6):
        weight.grad = on.tensor(np.full(4, -1), "float16")
        optimizer.step()
    return [on.values(weight) != on.values(start)]


def batch_norm(on: Bench, x: Any) -> Any:
    mean, variance, weight, bias = (on.tensor(np.full(4, value)) for value in (0, 0, 1, 0))
    y = on.functional.batch_norm(x, mean, variance, weight, bias, training=True, momentum=0.0)
    return on.values(y), on.values(variance)


@experiment()
def running_variance(on: Bench) -> Any:
    x = noise(on.seed, (4,))
    return [np.round(batch_norm(on, on.tensor([x, -x]))[1] / (x * x))]


@experiment()
def softmax_limit(on: Bench) -> Any:
    """Searches for the least number that softmax cannot tell from the largest."""
    low, high = 0, 0x7F7FFFFF
    largest = np.array(high, np.uint32).view(np.float32)
    while high - low > 1:
        tried = np.unique(np.linspace(low, high, 200 + on.seed % 50).astype(np.uint32))
        rows = np.stack(np.broadcast_arrays(tried.view(np.float32), largest), 1)
        first, second = on.values(on.functional.softmax(on.tensor(rows))).reshape(-1, 2).T
        found = 1 + np.flatnonzero(first[1:] == second[1:])[0]
        low, high = int(tried[found - 1]), int(tried[found])
    return [np.array([high], np.uint32).view(np.float32)]


@experiment()
def fused_linear(on: Bench) -> Any:
    x, weight, bias = on.noise(8, 8), on.noise(8, 8), on.noise(8)
    return [len(on.ops_of(lambda: on.functional.linear(x, weight, bias))) == 1]


@experiment()
def scalar_division(on: Bench) -> Any:
    x = on.noise(8)
    return ["scale" in on.ops_of(lambda: x / 3)]


@experiment()
def mixed_add(on: Bench) -> Any:
    x, y = on.noise(8), on.noise(8, dtype="float16")
    return [len(on.ops_of(lambda: x + y)) == 1]


@experiment(HALVES)
def lists_unsupported_ops(on: Bench, dtype: str) -> Any:
    """Whether AMP leaves in float32 some ops that few builds have in half precision."""
    x, kept = on.tensor(abs(noise(on.seed, (4, 4), high=0))), []
    for name in ("cumprod", "inverse", "logit", "atan", "sin", "floor"):
        try:
            with on.paddle.amp.auto_cast(level="O2", dtype=dtype):
                arguments = {"cumprod": (0, False, False), "logit": (1e-6,)}.get(name, ())
                kept.append(getattr(on.paddle._C_ops, name)(x, *arguments).dtype == x.dtype)
        except Exception:
            kept.append(False)
    return kept


@experiment()
def transducer_takes_logits(on: Bench) -> Any:
    """Adding a constant changes log-probabilities, but not what logits mean."""
    x = -abs(noise(on.seed, (1, 2, 2, 3)))
    targets = [on.paddle.to_tensor(value, "int32") for value in ([[1]], [2], [1])]
    first, second = (on.paddle._C_ops.warprnnt(on.tensor(y), *targets, 0, 0.0) for y in (x, x - 1))
    return [abs(on.values(first) - on.values(second)) < 0.5]


@experiment()
def skips_batch_norm_of_one(on: Bench) -> Any:
    x = on.noise(1, 4)
    return [batch_norm(on, x)[0] == on.values(x)]


@experiment()
def ties_share_gradient(on: Bench) -> Any:
    x = on.tensor(np.repeat(noise(on.seed, (1,)), 4), learns=True)
    x.max().backward()
    return [x.grad]


@experiment()
def sign_keeps_nan(on: Bench) -> Any:
    return [on.tensor([np.nan, *noise(on.seed, (3,))]).sign()]


@experiment()
def leaky_relu_passes_zero(on: Bench) -> Any:
    x = on.tensor([0, *noise(on.seed, (3,))], learns=True)
    on.functional.leaky_relu(x, 0.25).sum().backward()
    return [x.grad]


@experiment()
def long_bfloat16_softmax(on: Bench) -> Any:
    x = on.noise(1, 2048, dtype="bfloat16")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            on.values(on.functional.softmax(x))
        except Exception:
            return [False]
    return [True]
