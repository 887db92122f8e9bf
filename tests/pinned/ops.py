"""A digest of every op sample, forward and backward, by dtype and device family."""

import hashlib
import io
from pathlib import Path

import numpy as np

import simamp
from simamp import paddle
from simamp.golden.recorder import Recorder
from simamp.golden.store import new_header
from tests.ops.samples import SAMPLES

DEVICES = ["cpu@1", "a100@1", "mi250@1", "xpu2@1", "xpu3@1"]
DTYPES = ["float32", "float16", "bfloat16"]
EDGES = [
    0.0, -0.0, 1e-45, -1e-39, 6e-8, 3e-8, 1 + 2**-11, 1 + 2**-8, 0.5, -2.5, 65504.0, 65520.0, 3e38,
    np.inf, -np.inf, np.nan, 1.0,
]  # fmt: skip


def digest(device, program, *arguments):
    """Of the golden lines of a program, and of the kind of error that stopped it."""
    lines = io.BytesIO()
    with simamp.simulate(device) as machine:
        recorder = Recorder(lines, new_header(machine.device, Path(), seed=0))
        with machine.listening(recorder):
            try:
                program(*arguments)
            except (RuntimeError, ValueError) as error:  # No such kernel, or a value it refuses.
                lines.write(type(error).__name__.encode())
    return hashlib.sha256(lines.getvalue().partition(b"\n")[2]).hexdigest()[:8]


def forward_and_backward(sample, dtype):
    """On ordinary values, then with finite edge values among them, then with all."""
    for edges in (None, EDGES[:13], EDGES[::-1]):
        inputs = []
        for index, array in enumerate(sample.arrays()):
            if edges:
                spread = np.resize(np.roll(np.float32(edges), 5 * index), (array.size + 1) // 2)
                array.reshape(-1)[::2] = spread
            inputs.append(paddle.to_tensor(array, dtype, stop_gradient=False))
        results = [x for x in sample.results(paddle, *inputs) if not x.stop_gradient]
        paddle.autograd.backward(results, [paddle.randn(x.shape, x.dtype) for x in results])


def rows():
    yield ["sample", "dtype", *DEVICES]
    for sample in SAMPLES:
        for dtype in DTYPES:
            digests = [digest(device, forward_and_backward, sample, dtype) for device in DEVICES]
            yield [sample.name, dtype, *digests]
