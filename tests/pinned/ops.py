"""Every op sample, forward and backward, by dtype and device family."""

from contextlib import suppress

import numpy as np

from simamp import paddle
from tests.ops.samples import SAMPLES
from tests.pinned.digests import DTYPES, FAMILIES, digest, noise

KEYS, COLUMNS = ["sample", "dtype"], FAMILIES
EDGES = [
    0.0, -0.0, 1e-45, -1e-39, 6e-8, 3e-8, 1 + 2**-11, 1 + 2**-8, 0.5, -2.5, 65504.0, 65520.0, 3e38,
    np.inf, -np.inf, np.nan, 1.0,
]  # fmt: skip


def forward_and_backward(sample, arrays, dtype):
    inputs = [paddle.to_tensor(x, dtype, stop_gradient=False) for x in arrays]
    if results := [x for x in sample.results(paddle, *inputs) if not x.stop_gradient]:
        gradients = [noise(x.shape, index, x.dtype) for index, x in enumerate(results)]
        paddle.autograd.backward(results, gradients)


def with_edges(arrays, edges):
    for index, array in enumerate(arrays):
        spread = np.resize(np.roll(np.float32(edges), 5 * index), (array.size + 1) // 2)
        array.reshape(-1)[::2] = spread
    return arrays


def in_dtype(sample, dtype):
    """On ordinary values, then with finite edge values among them, then with all."""
    forward_and_backward(sample, sample.arrays(), dtype)
    for edges in (EDGES[:13], EDGES[::-1]):
        with suppress(ValueError):  # An op may refuse them, and then its event is missing.
            forward_and_backward(sample, with_edges(sample.arrays(), edges), dtype)


def under_amp(sample):
    """O1 casts half-precision inputs up for black ops, and O2 casts float32 down for the rest."""
    for dtype, options in (("float16", {}), ("float32", {"level": "O2", "use_promote": False})):
        inputs = [paddle.to_tensor(x, dtype) for x in sample.arrays()]
        with paddle.amp.auto_cast(**options):
            sample.results(paddle, *inputs)


def rows():
    for sample in SAMPLES:
        if "pins" in sample.without:
            continue
        for dtype in DTYPES:
            yield (sample.name, dtype), digest, in_dtype, sample, dtype
        yield (sample.name, "amp"), digest, under_amp, sample
