"""The shapes that a program declares for a dynamic batch, against real Paddle's."""

import pytest

from simamp import paddle
from tests.ops.dynamic import NEEDS_THE_BATCH_SIZE, built
from tests.ops.samples import SAMPLES

#: For each sample, the results whose shape differs on purpose: ours, then Paddle's.
DIFFERENT = {
    # simamp knows a size that Paddle leaves open.
    "reshape": {0: ([-1, 12], [-1, -1])},
    "classes in the middle": {0: ([2, 4], [-1, 4])},
    "affine_grid": {
        0: ([-1, 3, 4, 2], [-1, -1, -1, 2]),
        1: ([1, 2, 3, 2, 3], [1, -1, -1, -1, 3]),
    },
    "yolo_box": {index: ([1, 12, n], [-1, 12, n]) for index, n in enumerate((4, 3, 4, 2))},
    "yolo_loss": {0: ([2], [-1])},
    # Paddle multiplies by the -1.
    "cumsum": {1: ([-1], [-4])},
    "logcumsumexp": {1: ([-1], [-4])},
    # Paddle declares other shapes than its kernels give.
    "determinants": {1: ([2, -1], [-1, 3, 3])},
    "lstsq": {1: ([2], [0]), 3: ([3], [-1])},
}
REJECTED_BY_PADDLE = {
    *NEEDS_THE_BATCH_SIZE, "anchor_generator", "bilinear form", "c_embedding",
    "deformable convolution", "increment", "matrix_power", "multi_dot",
}  # fmt: skip
COMPARED = [
    pytest.param(sample, id=sample.name)
    for sample in SAMPLES
    if sample.shapes
    and sample.name not in REJECTED_BY_PADDLE
    and "static" not in sample.without
    and "kernel" not in sample.without.get("oracle", "")
]


def declared(p, sample):
    with p.pir_utils.IrGuard(), p.static.program_guard(p.static.Program(), p.static.Program()):
        return [list(x.shape) for x in built(p, sample)]


@pytest.mark.parametrize("sample", COMPARED)
def test_declared_shapes_are_paddles(real, sample):
    pairs = enumerate(zip(declared(paddle, sample), declared(real, sample), strict=True))
    different = {index: pair for index, pair in pairs if pair[0] != pair[1]}
    assert different == DIFFERENT.get(sample.name, {})
