"""What Paddle does on one kind of card and not on another, with the values that it gives there."""

import math

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.support import labels, op_events

F = paddle.nn.functional
AMD = ["mi100", "mi250", "mi300x"]


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    ("device", "expected"),
    [("a100", [6, 0]), ("mi250", [6, 0]), ("a100@1", [math.nan] * 2), ("xpu2", [math.nan] * 2)],
)
def test_cudas_clamps_lose_a_nan(device, expected, dtype):
    with simamp.simulate(device):
        x = paddle.to_tensor([math.nan], dtype)
        np.testing.assert_equal([F.relu6(x).item(), F.hardsigmoid(x).item()], expected)


def test_the_clamps_leave_numbers_as_the_formulas_do():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    results = []
    for device in ("mi250@1", "mi250@2"):
        with simamp.simulate(device):
            x = paddle.to_tensor(halves[~np.isnan(halves)])
            results.append([F.relu6(x).numpy(), F.hardsigmoid(x).numpy()])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    "name", ["abs", "allclose", "multiply", "cosh", "cumsum", "prod", "remainder", "square"]
)
def test_the_cpu_lacks_float16_kernels(name):
    """Paddle's issues 78461 and 78466."""
    arity = 2 if name in ("allclose", "multiply", "remainder") else 1
    with simamp.simulate("cpu"), pytest.raises(RuntimeError, match="is not registered for float16"):
        getattr(paddle, name)(*[paddle.to_tensor(np.ones((4, 4), np.float16))] * arity)


def convolved(dtype):
    return F.conv2d(paddle.ones([1, 3, 4, 4], dtype), paddle.ones([2, 3, 3, 3], dtype))


@pytest.mark.parametrize("device", AMD)
def test_rocm_reports_bfloat16_but_cannot_convolve_or_normalize_in_it(device):
    """Paddle's issues 78586, 78719 and 78759."""
    with simamp.simulate(device):
        x = paddle.ones([2, 8], "bfloat16")
        assert paddle.amp.is_bfloat16_supported()
        assert F.softmax(x).dtype == paddle.bfloat16
        with pytest.raises(RuntimeError, match="`conv2d` is not registered for bfloat16"):
            convolved("bfloat16")
        with pytest.raises(RuntimeError, match="`layer_norm` is not registered for bfloat16"):
            F.layer_norm(x, 8)
        assert convolved("float16").dtype == paddle.float16
        with paddle.amp.auto_cast(dtype="bfloat16"):
            assert convolved("float32").dtype == paddle.float32


@pytest.mark.parametrize("device", ["a100", "mi300x@1"])
def test_cudas_table_has_a_bfloat16_convolution(device):
    with simamp.simulate(device):
        assert convolved("bfloat16").dtype == paddle.bfloat16


def test_batch_norm_keeps_float32_parameters_under_a_float16_default():
    """Paddle's issue 73457."""
    with simamp.simulate("mi100"):
        paddle.set_default_dtype("float16")
        layer = paddle.nn.BatchNorm2D(4)
        layer.eval()
        assert [p.dtype for p in layer.parameters()] == [paddle.float32] * 4
        assert layer(paddle.randn([2, 4, 3, 3])).dtype == paddle.float16


def test_a_tensor_made_like_another_goes_to_the_device_that_is_named():
    on_cpu, on_card = paddle.ones([2]).cpu(), paddle.ones([2])
    assert paddle.zeros_like(on_cpu, device="gpu").place.is_gpu_place()
    assert paddle.full_like(on_card, 1, device="cpu").place.is_cpu_place()
    assert paddle.ones_like(on_cpu).place.is_cpu_place()


@pytest.mark.parametrize(("device", "place"), [("a100", "gpu:0"), ("xpu3", "xpu:0")])
def test_cuda_moves_a_tensor_to_the_builds_own_card(device, place):
    with simamp.simulate(device):
        x = paddle.ones([1]).cpu()
        assert str(x.cuda().place) == str(x.cuda(0).place) == f"Place({place})"


def test_cuda_needs_a_card():
    with simamp.simulate("cpu"), pytest.raises(ValueError, match="No available device found"):
        paddle.ones([1]).cuda()


@pytest.mark.parametrize(
    ("name", "first_name", "call"),
    [
        ("rms_norm", "fused_rms_norm_ext", lambda x: F.rms_norm(x, [2], x)[0]),
        ("masked_select", "index_elementwise_get", lambda x: paddle.masked_select(x, x > 0)),
    ],
)
def test_the_black_list_knows_ops_by_paddles_names(name, first_name, call):
    for device, label, dtype in (("a100", name, "float32"), ("a100@1", first_name, "float16")):
        with simamp.simulate(device), paddle.amp.auto_cast(custom_black_list={name}):
            with op_events() as events:
                result = call(paddle.ones([2], "float16"))
            assert (labels(events)[-1], result.dtype) == (label, getattr(paddle, dtype))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((1024.0,), (True, 1024, 2)),
        ((1024, 4.0), (True, 1024, 4)),
        (("cuda",), (True, 65536, 2)),
        (("cuda", 8.0, 4.0, 0.5, 10, False), (False, 0, None)),
        ((True, 8.0), (True, 8, 2)),
        ((1, 8.0), (True, 8, 2)),
        ((0, 8.0), (False, 0, None)),
    ],
)
def test_the_scaler_takes_paddles_order_and_pytorchs(arguments, expected):
    scaler = paddle.amp.GradScaler(*arguments)
    growth = scaler.get_growth_factor() if scaler.is_enabled() else None
    assert (scaler.is_enabled(), scaler.get_scale(), growth) == expected


def test_the_first_revisions_scaler_reads_its_arguments_as_before():
    with simamp.simulate("a100@1"):
        scales = [paddle.amp.GradScaler(first).get_scale() for first in (1024.0, False)]
    assert scales == [65536, 1]


@pytest.mark.parametrize("softmax", [F.softmax, F.log_softmax])
@pytest.mark.parametrize("device", AMD)
def test_amd_cards_reject_a_bfloat16_softmax_of_long_rows(device, softmax):
    """Paddle's issue 78710."""

    def forward(shape, axis=-1, dtype="bfloat16"):
        return softmax(paddle.to_tensor(np.ones(shape), dtype, stop_gradient=False), axis)

    with simamp.simulate(device):
        for fine in (forward([512]), forward([513, 2], 0), forward([513], dtype="float16")):
            fine.backward()
        with pytest.raises(RuntimeError, match="rows of 513"):
            forward([2, 513, 1], 1)
        longest = forward([100_000])
        with pytest.raises(RuntimeError, match="rows of 100000"):
            longest.backward()
    for other in ("a100", f"{device}@1"):
        with simamp.simulate(other):
            forward([513]).backward()
