"""Where the fused ops round, and what they refuse. Their samples check shapes and gradients."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.paddle import _C_ops, _legacy_C_ops
from tests.support import labels, op_events

F = paddle.nn.functional


def half(values, **options):
    return paddle.to_tensor(values, "float16", **options)


def rms_norm(x, scale, shift=None, bias=None, residual=None, quant_scale=-1):
    return _C_ops.fused_rms_norm_quant(
        x, bias, residual, scale, shift, 1e-6, 1, quant_scale, 0, 0, 0
    )


def test_a_fused_linear_layer_rounds_once():
    x, weight, bias = half([[2048, 1]]), half([[1], [1]]), half([1])
    assert _legacy_C_ops.fused_gemm_epilogue(x, weight, bias).item() == 2050
    assert (x @ weight + bias).item() == 2048


@pytest.mark.parametrize(
    ("name", "activation"),
    [("none", lambda y: y), ("relu", F.relu), ("gelu", lambda y: F.gelu(y, approximate=True))],
)
def test_its_activation_follows_the_bias(name, activation):
    x, weight, bias = paddle.randn([2, 3, 4]), paddle.randn([5, 4]), paddle.randn([5])
    y, _ = _C_ops.fused_gemm_epilogue(x, weight, bias, False, True, name)
    np.testing.assert_allclose(y, activation(x @ weight.T + bias), atol=1e-5)


def test_its_activation_has_no_gradient():
    x = half([[1]], stop_gradient=False)
    y, _ = _C_ops.fused_gemm_epilogue(x, half([[1]]), half([1]), False, False, "relu")
    with pytest.raises(simamp.UnsupportedError, match="fused_gemm_epilogue with relu"):
        y.backward()


@pytest.mark.parametrize("device", ["a100", "mi250", "xpu2", "xpu3"])
def test_amp_runs_it_in_half_precision(device):
    with simamp.simulate(device), op_events() as events:
        layer = paddle.incubate.nn.FusedLinear(4, 4)
        with paddle.amp.auto_cast():
            y = layer(paddle.ones([2, 4]))
        y.sum().backward()
        assert layer.bias.grad.tolist() == [2] * 4
    ran = {(event.op.label, event.dtype.name) for event in events if "fused" in event.op.label}
    assert ran == {("fused_gemm_epilogue", "float16"), ("fused_gemm_epilogue_grad", "float16")}


def test_float32_gradients_are_added_to_in_place_and_never_pass_through_float16():
    x, dy = half([[300], [1]]), half([[60000], [60000]])
    dweight, dbias = paddle.full([1, 1], 2.0), paddle.full([1], 0.5)
    results = _C_ops.fused_linear_param_grad_add(x, dy, dweight, dbias)
    assert [total.item() for total in (*results, dweight, dbias)] == [18060002, 120000.5] * 2


def test_a_half_precision_weight_gradient_rounds_once_and_the_bias_twice():
    x, dy = half([[1], [1]]), half([[2048], [1]])
    dweight, dbias = _C_ops.fused_linear_param_grad_add(x, dy, half([[1]]), half([1]), False)
    assert (dweight.item(), dbias.item()) == (2050, 2048)
    with pytest.raises(ValueError, match="must be float32"):
        _C_ops.fused_linear_param_grad_add(x, dy, dweight, None, True, False)


def test_rms_norm_adds_the_residual_and_then_the_bias_in_half_precision():
    x, ones = half([[2048, 0]]), half([1, 1])
    y, total, _ = rms_norm(x, half([2, 3]), half([0.5, 0]), ones, half([[1, 1023]]))
    assert total.tolist() == [[2048, 1024]]
    expected = np.array([[2, 1]]) / np.sqrt(2.5) * [2, 3] + [0.5, 0]
    np.testing.assert_array_equal(y, expected.astype("float16"))


def test_rms_norm_has_the_gradient_of_its_formula():
    x, scale, dy = paddle.randn([3, 2, 4]), paddle.randn([8]), paddle.randn([3, 2, 4])
    x.stop_gradient = scale.stop_gradient = False
    composed = x * paddle.rsqrt((x * x).mean([1, 2], keepdim=True) + 1e-6) * scale.reshape([2, 4])
    found = (paddle.grad(y, [x, scale], dy) for y in (rms_norm(x, scale)[0], composed))
    for actual, expected in zip(*found, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_rms_norm_has_no_gradient_where_paddle_has_none():
    x, row = half([[1, 2]], stop_gradient=False), half([1, 1])
    for extra in ({"residual": x}, {"shift": row}):
        with pytest.raises(NotImplementedError, match="not supported yet"):
            rms_norm(x, row, **extra)[0].sum().backward()
    with pytest.raises(simamp.UnsupportedError, match="quant_scale"):
        rms_norm(x, row, quant_scale=0.5)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_dropout_add_draws_dropouts_mask_and_rounds_before_it_adds(dtype):
    x, y = (paddle.randn([999]).astype(dtype) for _ in "xy")
    x.stop_gradient = False
    paddle.seed(1)
    expected, state = F.dropout(x, 0.3) + y, paddle.get_rng_state()
    paddle.seed(1)
    actual, _ = _C_ops.fused_dropout_add(x, y, None, 0.3, False, "upscale_in_train")
    assert (actual.tolist(), paddle.get_rng_state()) == (expected.tolist(), state)
    overflowed = paddle.full_like(y, float("inf"))
    (chosen,), (multiplied,) = (paddle.grad(z, x, overflowed) for z in (actual, expected))
    assert (chosen == 0).tolist() == multiplied.isnan().tolist()


def test_paddles_function_for_dropout_add_does_not_call_its_kernel():
    with op_events() as events, pytest.warns(UserWarning, match="falls back"):
        paddle.incubate.nn.functional.fused_dropout_add(half([1]), half([1]))
    assert labels(events)[-2:] == ["dropout", "elementwise_add"]


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("neighbours", [False, True])
def test_rotation_takes_tables_positions_and_fewer_key_heads(neighbours, time_major):
    q, k, ids = paddle.randn([2, 3, 4, 2]), paddle.randn([2, 3, 1, 2]), [[4, 0, 1], [2, 2, 3]]
    angles = np.arange(5, dtype="float32").repeat(2).reshape(1, 5, 1, 2)
    order = [1, 0, 2, 3] if time_major else [0, 1, 2, 3]
    *turned, v = paddle.incubate.nn.functional.fused_rotary_position_embedding(
        *(q.transpose(order), k.transpose(order), None),
        *map(paddle.to_tensor, (np.sin(angles), np.cos(angles), ids)),
        *(neighbours, time_major),
    )
    assert v is None
    for x, y in zip((q, k), turned, strict=True):
        expected = x.numpy() @ [1, 1j] * np.exp(1j * np.array(ids))[..., None]
        np.testing.assert_allclose(y.transpose(order).numpy() @ [1, 1j], expected, atol=1e-5)
