"""Prints a digest of all that simamp computes in a sweep, and checks the committed recordings.

`tools/portability.sh` runs this on several machines, real and imitated, and compares the lines.
With `--control` it prints a digest of plain numpy instead, which does differ between them.
"""

import hashlib
import io
import itertools
import runpy
import sys
import tempfile
import warnings
from contextlib import redirect_stdout, suppress
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

EDGES = [
    0.0, -0.0, 1e-45, -1e-39, 6e-8, 3e-8, 1 + 2**-11, 1 + 2**-8, 0.5, -2.5, 65504.0, 65520.0, 3e38,
    np.inf, -np.inf, np.nan, 1.0,
]  # fmt: skip


def sweep():
    """Every op, forward and backward, on ordinary and edge values, contiguous and strided."""
    import simamp
    from simamp import paddle
    from tests.ops.samples import SAMPLES

    digest = hashlib.sha256()

    def listen(event):
        for output in getattr(event, "outputs", ()):
            digest.update(b"" if output is None else output.tobytes())

    def attempt(device, program, *arguments):
        with simamp.simulate(device) as machine, machine.listening(listen):
            try:
                program(paddle, *arguments)
            except (RuntimeError, ValueError) as error:  # No such kernel, or a value it refuses.
                digest.update(str(error).encode())

    samples = [sample for sample in SAMPLES if "pins" not in sample.without]
    dtypes = ["float32", "float16", "bfloat16"]
    for sample, dtype, edges in itertools.product(samples, dtypes, [0, 13, len(EDGES)]):
        attempt("h100" if edges else "xpu3", one_sample, sample, dtype, EDGES[:edges])
    for sample, dtype, device in itertools.product(samples, dtypes, ["h100", "xpu3"]):
        attempt(device, without_axes, sample, dtype)
    for device, dtype in itertools.product(
        ["cpu", "v100", "a100", "mi100", "mi250", "mi300x", "xpu2"], dtypes
    ):
        attempt(device, large_ops, dtype)
    for dtype, edges in itertools.product(dtypes, [[], EDGES]):
        attempt("h100", card_orders, dtype, edges)
    for name, dtype in itertools.product(
        ["SGD", "Momentum", "Adam", "AdamW", "RMSProp", "Adadelta"], dtypes
    ):
        attempt("a100", updates, name, dtype)
    return digest.hexdigest()[:32]


def one_sample(paddle, sample, dtype, edges):
    inputs = []
    for index, array in enumerate(sample.arrays()):
        if edges:
            array.reshape(-1)[::2] = np.resize(
                np.roll(np.float32(edges), 5 * index), (array.size + 1) // 2
            )
        inputs.append(paddle.to_tensor(array.T.copy(), dtype, stop_gradient=False).T)
    results = [x for x in sample.results(paddle, *inputs) if not x.stop_gradient]
    paddle.autograd.backward(results, [paddle.randn(x.shape, x.dtype) for x in results])


def without_axes(paddle, sample, dtype):
    """numpy 1 promotes 0-D arrays by another rule. Many ops refuse them, and that is no matter."""
    others = [0.1 + 0.37 * index for index in range(len(sample.shapes) - 1)]
    for first in (0.3, -1.7, 0.9, 2.3, 0.0, np.nan):
        inputs = [paddle.to_tensor(x, dtype, stop_gradient=False) for x in (first, *others)]
        with suppress(Exception):
            results = [x for x in sample.results(paddle, *inputs) if not x.stop_gradient]
            paddle.autograd.backward(results, [paddle.randn(x.shape, x.dtype) for x in results])


def large_ops(paddle, dtype):
    """Large enough for BLAS, SIMD loops, threads and the compiled kernels to take part."""
    x = paddle.randn([160, 200], dtype)
    for name in ("exp", "tanh", "erf", "sin", "sum"):
        getattr(paddle, name)((x * 4).astype("float32"))
    paddle.log(x.astype("float32").abs() ** 1.7)
    paddle.matmul(x, x * 1e-4, transpose_y=True)


def card_orders(paddle, dtype, edges):
    """Shapes that reach an H100's plans of runs and lanes, cuDNN's orders and the long trees."""
    functional = paddle.nn.functional

    def run(function, *shapes, **options):
        inputs = [paddle.randn(shape).numpy() for shape in shapes]
        inputs[0].reshape(-1)[: len(edges)] = edges
        inputs = [paddle.to_tensor(x.T.copy(), dtype, stop_gradient=False).T for x in inputs]
        result = function(*inputs, **options)
        result.backward(paddle.rand(result.shape, result.dtype))

    for m, k, n in (1, 700, 1), (1, 1024, 10), (4, 512, 20), (8, 768, 36):
        run(functional.linear, [m, k], [k, n], [n])
    run(functional.conv2d, [2, 3, 9, 9], [8, 3, 3, 3], padding=1)
    run(functional.conv2d, [1, 40, 7, 7], [48, 40, 3, 3], stride=2)
    run(functional.conv2d, [2, 8, 15, 15], [8, 1, 3, 3], groups=8)
    run(paddle.nn.BatchNorm2D(3), [4, 3, 20, 20])
    for width in 512, 3000:
        run(functional.softmax, [3, width])
        run(
            lambda x, *affine: functional.layer_norm(x, x.shape[1], *affine),
            [3, width],
            *[[width]] * 2,
        )
    for axis in None, 0, 1:
        run(paddle.mean, [150, 130], axis=axis)
    run(functional.dropout, [9000], p=0.3)


def updates(paddle, name, dtype):
    start = paddle.nn.initializer.TruncatedNormal() if dtype != "float16" else None  # No kernel.
    weight = paddle.create_parameter([40 * len(EDGES)], dtype, default_initializer=start)
    scalar = paddle.create_parameter([], dtype, is_bias=True)
    optimizer = getattr(paddle.optimizer, name)(
        paddle.optimizer.lr.CosineAnnealingDecay(0.1, 7, last_epoch=2), parameters=[weight, scalar]
    )
    for _ in range(2):
        weight.grad = paddle.to_tensor(np.float32(EDGES * 40), dtype) * paddle.randn(
            weight.shape, dtype
        )
        scalar.grad = paddle.randn([], dtype)
        optimizer.step()


def check_recordings():
    """In this process, so that it works under an emulator. Only single ranks can run so."""
    from simamp.engine.machine import Machine, running
    from simamp.golden.diff import first_difference
    from simamp.golden.format import read_header
    from simamp.golden.recorder import Recorder
    from simamp.golden.store import recorded_device
    from simamp.loading.alias import paddle_alias

    headers = {path: read_header(path) for path in sorted(ROOT.glob("golden/*/*.jsonl"))}
    headers = {path: header for path, header in headers.items() if header.ranks == 1}
    for path, header in headers.items():
        machine = Machine(recorded_device(header, ROOT), header.seed)
        with tempfile.NamedTemporaryFile() as file:
            recorder = Recorder(file, header)
            with (
                running(machine),
                machine.listening(recorder),
                paddle_alias(),
                redirect_stdout(io.StringIO()),
            ):
                runpy.run_path(str(ROOT / header.script))
            recorder.finish()
            file.flush()
            if difference := first_difference(path, Path(file.name)):
                sys.exit(difference)
    return len(headers)


def control():
    x = (np.arange(256 * 512, dtype=np.float32).reshape(256, 512) % 1001 - 500) / np.float32(97)
    return hashlib.sha256(
        b"".join(y.tobytes() for y in (np.exp(x), np.tanh(x), x @ x.T))
    ).hexdigest()[:32]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        control() if "--control" in sys.argv else f"{sweep()} and {check_recordings()} recordings"
    )
