"""What sets each built-in device apart, and each field and switch that changes one."""

import os
from contextlib import suppress
from unittest import mock

import numpy as np

from simamp import paddle
from tests.pinned.digests import BUILT_IN, DTYPES, digest, noise
from tests.pinned.programs import eager

KEYS, COLUMNS = ["device", "change"], [*DTYPES, "training"]
F = paddle.nn.functional
OVERRIDES = [
    {"hardware.matrix_unit.split_k": 3},
    {"hardware.matrix_unit.split_k": 3, "hardware.matrix_unit.partial_sums": "tensor-dtype"},
    {"hardware.matrix_unit.flush_subnormals": True},
    {"hardware.sums.accumulator": "float16"},
    {"hardware.sums.add_n": "tensor-dtype"},
    {"hardware.functions.float16_casts": "truncate"},
    {"hardware.functions.flush_subnormals": True},
    {"paddle.kernels.computes_in.softmax": "bfloat16"},
    {"paddle.kernels.ops.softmax": ["float32"]},
    {"paddle.variants.scalars": "tensor-dtype"},
    {"paddle.variants.after_overflow": "zero"},
]
SWITCHES = {
    "a100": [
        "FLAGS_cublas_allow_tf32=1", "FLAGS_cudnn_allow_tf32=0", "NVIDIA_TF32_OVERRIDE=0",
        "FLAGS_gemm_use_half_precision_compute_type=1",
    ],
    "xpu2": ["XPU_PADDLE_FC_FLOAT=1", "XPU_PADDLE_CONV_TF32=1", "XPU_BLACK_LIST=softmax"],
    "xpu3": ["XPU_PADDLE_FC_INT16=1", "XPU_PADDLE_FC_LOCAL_INT16=1", "XPU_PADDLE_CONV_FLOAT=1"],
}  # fmt: skip


def unscale_an_overflow(dtype):
    weights = [paddle.create_parameter([4], dtype) for _ in range(3)]
    for weight, last in zip(weights, (1, 6e4, np.inf), strict=True):
        weight.backward(paddle.to_tensor([0.3, -2, 5, last], dtype))
    scaler = paddle.amp.GradScaler(init_loss_scaling=0.3)
    for count in (2, 3):
        scaler.minimize(paddle.optimizer.SGD(0.1, weights[:count]), None)


def arithmetic(dtype):
    def values(*shape, spread=2.0):
        return noise(shape, len(shape), dtype, spread)

    for probe in (
        lambda: values(5, 70) @ values(70, 6),
        lambda: values(5, 70, spread=1e-4) @ values(70, 6),
        lambda: values(2, 5, 40) @ values(2, 40, 3),
        lambda: F.conv2d(values(1, 5, 5, 5), values(3, 5, 3, 3)),
        lambda: values(3, 300).sum(1),
        lambda: paddle.add_n([values(60, spread=spread) for spread in (1, 3, 7)]),
        lambda: values(60, spread=1e-4) * 0.1,
        lambda: F.softmax(values(2, 30)),
        lambda: F.softmax(values(2, 30, spread=3e20)),
        lambda: unscale_an_overflow(dtype),
    ):
        with suppress(RuntimeError, ValueError):  # Not in this dtype, so its event is missing.
            probe()
    cuda = paddle.device.cuda
    return (
        paddle.get_device(),
        (paddle.amp.is_float16_supported(), paddle.amp.is_bfloat16_supported()),
        (paddle.is_compiled_with_xpu(), paddle.is_compiled_with_rocm()),
        paddle.is_compiled_with_cuda() and (cuda.get_device_name(), cuda.get_device_capability()),
    )


def cell(column, device, overrides=None, environment=()):
    program = (eager, "O1") if column == "training" else (arithmetic, column)
    with mock.patch.dict(os.environ, environment):
        return digest(device, *program, overrides=overrides)


def rows():
    for name in BUILT_IN:
        yield (f"{name}@1", ""), cell, f"{name}@1"
    for overrides in OVERRIDES:
        change = " ".join(f"{field}={value}" for field, value in overrides.items())
        yield ("a100@1", change), cell, "a100@1", overrides
    for name, switches in SWITCHES.items():
        for switch in switches:
            yield (f"{name}@1", switch), cell, f"{name}@1", None, [switch.split("=")]
