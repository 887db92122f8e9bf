"""Attention issues the ops that the wheel's own Python does, and gives real Paddle's values."""

import importlib
import itertools
from contextlib import nullcontext

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.random import Stream
from simamp.loading.alias import paddle_alias
from simamp.loading.source import Choice
from simamp.paddle.nn.functional import sdpa
from tests.support import op_events

DEVICES = ["p100", "t4", "a100", "b200", "mi250", "xpu2", "xpu3", "cpu"]
REMEMBER_THE_DEVICE = [
    "get_device_capability", "check_sm_version", "check_cuda_is_available", "use_tensor_cores",
    "check_flash_attention_hardware_support", "check_mem_efficient_hardware_support",
    "minimum_gemm_alignment",
]  # fmt: skip
DTYPES = ["float16", "bfloat16", "float32", "float64"]
#: The shapes of q, k and v, and the other arguments. A mask is given by its shape.
CALLS = [
    *[([(1, 2, 1, width)] * 3, {}) for width in (0, 3, 4, 8, 256, 264)],
    ([(2, 1, 8)] * 3, {}),
    ([(1, 2, 1, 8), (1, 2, 1, 8), (1, 2, 1, 16)], {}),
    ([(1, 2, 4, 8), (1, 2, 2, 8), (1, 2, 2, 8)], {"dropout_p": 0.5}),
    ([(1, 2, 1, 8), (1, 3, 1, 8), (1, 3, 1, 8)], {"is_causal": True}),
    ([(1, 32, 1, 2)] * 3, {"is_causal": True}),
    ([(1, 2, 1, 8)] * 3, {"scale": 0.5}),
    ([(1, 2, 1, 8)] * 3, {"is_causal": True, "attn_mask": (2, 2)}),
    ([(1, 2, 1, 8)] * 3, {"attn_mask": (1, 2, 2)}),
    ([(2, 8, 2, 8)] * 3, {"attn_mask": (2, 1, 8, 8)}),
]


def outcome(p, shapes, options, dtype, backends):
    """The ops that a call issues, each with its dtype and result; or its error."""
    p.seed(0)
    inputs = [p.ones(shape, dtype) for shape in shapes]
    if "attn_mask" in options:
        options = options | {"attn_mask": p.ones(options["attn_mask"], "bool")}
    allowed = [p.nn.attention.SDPBackend(backend) for backend in backends]
    context = p.nn.attention.sdpa_kernel(allowed, set_priority=True) if allowed else nullcontext()
    with op_events() as events, context:
        try:
            p.nn.functional.scaled_dot_product_attention(*inputs, **options)
        except (RuntimeError, ValueError) as error:
            return str(error)
    # The default scale is a power there and a root here, which may differ in the last float64 bit.
    return [(x.op.label, x.dtype, x.outputs[0].astype("float32").tobytes()) for x in events]


def outcomes(p, device):
    cases = [*itertools.product(CALLS, DTYPES, [()])]
    cases += itertools.product(CALLS[1:], ["float16"], [(0,), (1,), (2, 1)])
    with simamp.simulate(device):
        return {f"{case}": outcome(p, *case[0], *case[1:]) for case in cases}


@pytest.fixture(scope="module")
def paddles_outcomes():
    found = {}
    with paddle_alias(Choice(prefer=("paddle.nn.functional.sdpa", "paddle.nn.attention"))):
        theirs = importlib.import_module("paddle")
        function = theirs.nn.functional.scaled_dot_product_attention
        assert function.__code__.co_filename != sdpa.__file__
        module = importlib.import_module("paddle.nn.functional.sdpa")
        for device in DEVICES:
            for name in REMEMBER_THE_DEVICE:
                getattr(module, name).cache_clear()
            found[device] = outcomes(theirs, device)
    return found


@pytest.mark.parametrize("device", DEVICES)
def test_the_backend_is_the_one_that_paddles_python_chooses(device, paddles_outcomes):
    for case, found in outcomes(paddle, device).items():
        assert found == paddles_outcomes[device][case], case


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 4e-3), ("float32", 1e-5)])
def test_fused_values_are_close_to_real_paddles_unfused_ones(real, dtype, tolerance):
    shapes = [(1, 140, 4, 8), (1, 140, 2, 8), (1, 140, 2, 8), (1, 140, 4, 8)]
    *arrays, dy = (Stream(2, i).normal(shape).astype(dtype) for i, shape in enumerate(shapes))

    def results(p, dtype):
        inputs = [p.to_tensor(x.astype(dtype), stop_gradient=False) for x in arrays]
        out = p.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        out.backward(p.to_tensor(dy.astype(dtype)))
        return [x.numpy() for x in (out, *(x.grad for x in inputs))]

    for ours, theirs in zip(results(paddle, dtype), results(real, "float64"), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


def test_paddles_own_wrappers_reach_the_ops():
    with paddle_alias(Choice()):
        flash = importlib.import_module("paddle.nn.functional.flash_attention")
        biases = importlib.import_module("paddle.incubate.nn.attn_bias")
        efficient = importlib.import_module("paddle.incubate.nn.memory_efficient_attention")
        x = paddle.randn([1, 6, 2, 8]).astype("float16")
        qkv, starts = paddle.stack([x] * 3, 2), paddle.to_tensor([0, 6], "int32")
        lengths = starts, starts, 6, 6, 8**-0.5
        blocks = biases.BlockDiagonalCausalMask.from_seqlens([6])
        results = [
            flash.flash_attention(x, x, x, causal=True)[0],
            flash.flash_attn_qkvpacked(qkv, causal=True)[0],
            flash.flash_attn_unpadded(x[0], x[0], x[0], *lengths, causal=True)[0][None],
            flash.flash_attn_varlen_qkvpacked(qkv[0], *lengths, causal=True)[0][None],
            flash.flashmask_attention(x, x, x, causal=True, window_size=6),
            efficient.memory_efficient_attention(x, x, x, blocks),
        ]
        with flash.sdp_kernel(True, False, False), op_events() as events:
            expected = paddle.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
    assert "softmax" in {event.op.label for event in events}
    for result in results:
        np.testing.assert_allclose(result.numpy(), expected.numpy(), atol=4e-3)
