"""Fused attention: against a card, against the plain formula, and in the rest of the product."""

import tracemalloc

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.random import Stream
from tests import h100_cudnn
from tests.support import assert_same_bits, op_events

F, C = paddle.nn.functional, paddle._C_ops
sdpa = F.scaled_dot_product_attention
SDPBackend, sdpa_kernel = paddle.nn.attention.SDPBackend, paddle.nn.attention.sdpa_kernel


def leaves(*shapes, dtype="float16"):
    arrays = (Stream(3, index).normal(shape) for index, shape in enumerate(shapes))
    return [paddle.to_tensor(x, dtype, stop_gradient=False) for x in arrays]


def int32(values):
    return paddle.to_tensor(np.asarray(values, "int32"))


def plainly(q, k, v, seen=True, bias=0.0, scale=None, factor=1.0):
    """In float64, with every score at once. `factor` multiplies the weights."""
    q, k, v = (x.astype("float64").transpose([0, 2, 1, 3]) for x in (q, k, v))
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = paddle.matmul(q, k, transpose_y=True) * (scale or q.shape[3] ** -0.5) + bias
    weights = F.softmax(scores + paddle.to_tensor(np.where(seen, 0.0, -1e30)))
    return paddle.matmul(weights * factor, v).transpose([0, 2, 1, 3])


def assert_close_with_gradients(actual, expected, inputs, tolerance=4e-3):
    dy = paddle.to_tensor(Stream(4, 0).normal(actual.shape)).astype(actual.dtype)
    found, wanted = ([y, *paddle.grad(y, inputs, dy.astype(y.dtype))] for y in (actual, expected))
    for x, y in zip(found, wanted, strict=True):
        x, y = x.astype("float64").numpy(), y.astype("float64").numpy()
        np.testing.assert_allclose(x, y, atol=tolerance * np.abs(y).max(), equal_nan=False)


def labels(call):
    with op_events() as events:
        call()
    return [event.op.label for event in events]


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case["id"], marks=[pytest.mark.slow] * (case["shape"][2] > 64))
        for case in h100_cudnn.recorded("attention")
    ],
)
def test_it_equals_a_real_card(case):
    with simamp.simulate("h100"):
        is_equal = h100_cudnn.outcomes(case)
    if case["shape"][2] > 256:  # Beyond two blocks, the card's order of adding to it is chance.
        del is_equal["dq"]
    assert all(is_equal.values()), is_equal


def test_scores_beyond_float16_overflow_only_where_attention_is_unfused():
    def attended():
        q = paddle.full([1, 4, 1, 32], 150.0, "float16")
        return sdpa(q, q, paddle.full_like(q, 3.0)).numpy()

    assert (attended() == 3).all()
    with sdpa_kernel(SDPBackend.MATH):
        assert np.isnan(attended()).all()
    with simamp.simulate("a100@1"):
        assert np.isnan(attended()).all()


def test_o1_leaves_float32_attention_alone_and_o2_does_not():
    (x,) = leaves((1, 4, 2, 8), dtype="float32")
    with paddle.amp.auto_cast():
        assert sdpa(x, x, x).dtype == paddle.float32
        assert C.flash_attn(x, x, x)[0].dtype == paddle.float16
    with paddle.amp.auto_cast(level="O2", use_promote=False):
        assert sdpa(x, x, x).dtype == paddle.float16


@pytest.mark.parametrize("device", ["a100", "l40s", "mi250", "xpu3"])
def test_shared_heads_over_several_blocks(device):
    with simamp.simulate(device):
        inputs = leaves((1, 70, 4, 8), (1, 300, 2, 8), (1, 300, 2, 8))
        out, _, lse, _ = C.flash_attn(*inputs, causal=True)
        assert (lse.shape, lse.dtype) == ([1, 4, 128], paddle.float32)
        assert_close_with_gradients(out, plainly(*inputs, np.tri(70, 300, 230, bool)), inputs)


def test_a_mask_and_a_query_that_sees_nothing():
    q, k, v, mask = leaves((2, 5, 2, 8), *[(2, 140, 2, 8)] * 2, (2, 1, 5, 140))
    expected = plainly(q, k, v, bias=mask.astype("float64"))
    assert_close_with_gradients(sdpa(q, k, v, mask), expected, [q, k, v])

    out = sdpa(q, k, v, paddle.to_tensor(np.tri(5, 140, -1, bool)))
    assert not out[:, 0].numpy().any()
    assert_same_bits(out[:, 1].numpy(), v[:, 0].numpy())
    assert np.isfinite(paddle.grad(out, k)[0].numpy()).all()


def test_the_logs_of_the_sums():
    q, k = leaves((1, 3, 1, 16), (1, 600, 1, 16))
    scores = q.numpy()[0, :, 0].astype("float64") @ k.numpy()[0, :, 0].T / 4
    lse = C.flash_attn(q, k, k)[2].numpy()[0, 0, :3]
    np.testing.assert_allclose(lse, np.log(np.exp(scores).sum(1)), rtol=1e-6)


def test_memory_efficient_attention_has_a_scale_and_a_gradient_for_its_bias():
    inputs = leaves((2, 6, 2, 8), (2, 136, 1, 8), (2, 136, 1, 4), (6, 136), dtype="float32")
    expected = plainly(*inputs[:3], bias=inputs[3].astype("float64"), scale=0.7)
    assert_close_with_gradients(sdpa(*inputs, scale=0.7), expected, inputs, 1e-5)
    inputs = inputs[:3]
    expected = plainly(*inputs, np.tri(6, 136, 0, bool))
    assert_close_with_gradients(sdpa(*inputs, is_causal=True), expected, inputs, 1e-5)


@pytest.mark.parametrize(
    ("causal", "offsets", "sees"),
    [
        (True, [3], lambda ahead: (ahead >= 0) & (ahead < 3)),
        (True, [2, 4], lambda ahead: (ahead >= 0) & ~np.isin(ahead, [2, 3])),
        (False, [3, -1], lambda ahead: (ahead >= -1) & (ahead < 3)),
        (False, [2, 4, -3, -1], lambda ahead: ~np.isin(ahead, [2, 3, -3, -2])),
    ],
)
def test_bounds_hide_keys_from_ranges_of_queries(causal, offsets, sees):
    inputs, position = leaves((1, 9, 4, 8), *[(1, 9, 2, 8)] * 2), np.arange(9)[:, None]
    bounds = int32([[np.clip(position + offsets, 0, 9)] * 2])
    out = C.flashmask_attention(*inputs, bounds, None, 0.0, causal)[0]
    assert_close_with_gradients(out, plainly(*inputs, sees(position - position.T)), inputs)


def test_packed_and_unpadded_forms():
    (qkv,), starts = leaves((10, 4, 2, 8)), int32([0, 3, 8])
    rest = starts, starts, None, None, 5, 5, 0.3

    def parts():
        return qkv[:, :2].reshape([10, 4, 8]), qkv[:, 2], qkv[:, 3]

    def expected(sequences, scale=0.3):
        ids = np.array(sequences)[:, None]
        out = plainly(*(x[None] for x in parts()), ids == ids.T, scale=scale)[0]
        return out * paddle.to_tensor((ids[..., None] > 0) * 1.0)

    end_to_end, padded = [1, 1, 1, 2, 2, 2, 2, 2, 0, 0], [1, 1, 1, 0, 0, 2, 2, 2, 2, 2]
    for out, wanted in [
        (C.flash_attn_qkvpacked(qkv[None])[0][0], expected([1] * 10, None)),
        (C.flash_attn_unpadded(*parts(), *rest)[0], expected(end_to_end)),
        (C.flash_attn_varlen_qkvpacked(qkv, *rest, varlen_padded=False)[0], expected(end_to_end)),
        (C.flash_attn_varlen_qkvpacked(qkv, *rest)[0], expected(padded)),
    ]:
        assert_close_with_gradients(out, wanted, [qkv])
    with pytest.raises(ValueError, match="at most 4 in each"):
        C.flash_attn_unpadded(*parts(), starts, starts, None, None, 4, 4, 0.3)


def test_dropout_strikes_the_same_weights_in_both_passes_and_again_for_its_seed():
    inputs = leaves((1, 20, 2, 40), *[(1, 150, 2, 40)] * 2)
    out, weights, _, seed = C.flash_attn(*inputs, None, None, 0.25, False, True)
    kept = ~np.signbit(weights.numpy()[:, :, :20, :150])
    assert kept.mean() == pytest.approx(0.75, abs=0.02)
    assert_close_with_gradients(out, plainly(*inputs, factor=paddle.to_tensor(kept / 0.75)), inputs)

    assert_same_bits(C.flash_attn(*inputs, seed, None, 0.25)[0].numpy(), out.numpy())
    assert (sdpa(*inputs, dropout_p=0.25) != out).any()
    assert (sdpa(*inputs, dropout_p=0.25, training=False) == sdpa(*inputs)).all()


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "dropout"), [("float16", 0.0), ("float32", 0.1)])
def test_memory_grows_with_the_length_and_not_its_square(dtype, dropout, monkeypatch):
    monkeypatch.setenv("SIMAMP_KERNELS", "numpy")

    def peaks(length):
        (x,) = leaves((1, length, 1, 8), dtype=dtype)
        tracemalloc.start()
        try:
            out = sdpa(x, x, x, dropout_p=dropout, is_causal=True)
            forward = tracemalloc.get_traced_memory()[1]
            tracemalloc.reset_peak()
            out.backward()
            return np.array([forward, tracemalloc.get_traced_memory()[1]])
        finally:
            tracemalloc.stop()

    peaks(8)  # Tables that are built on first use.
    assert (peaks(1536) < 3.5 * peaks(512)).all()


def test_a_context_narrows_and_orders_the_backends():
    (x,) = leaves((1, 4, 2, 8))
    both = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION]
    with sdpa_kernel(both):
        assert labels(lambda: sdpa(x, x, x)) == ["flash_attn"]
        with pytest.raises(RuntimeError, match="No available backend"):
            sdpa(*[x[..., :3]] * 3)
    with sdpa_kernel(both, set_priority=True):
        assert labels(lambda: sdpa(x, x, x)) == ["memory_efficient_attention"]
    assert labels(lambda: sdpa(x, x, x)) == ["flash_attn"]


def test_a_device_without_the_kernel_rejects_it_or_warns(monkeypatch):
    with simamp.simulate("xpu2"):
        inputs = leaves(*[(1, 4, 2, 8)] * 3)
        with pytest.raises(RuntimeError, match="`flash_attn` is not registered"):
            sdpa(*inputs)
        monkeypatch.delenv("SIMAMP_STRICT")
        with pytest.warns(simamp.PaddleMismatchWarning, match="flash_attn"):
            assert_close_with_gradients(sdpa(*inputs), plainly(*inputs), inputs)


class Attend(paddle.nn.Layer):
    def forward(self, x):
        return sdpa(x, x, x, dropout_p=0.5, is_causal=True, training=self.training)


def test_to_static_and_a_saved_model_equal_eager_mode(tmp_path):
    spec = [paddle.static.InputSpec([None, None, 2, 8], "float16")]
    outcomes = []
    for layer in (Attend(), paddle.jit.to_static(Attend(), spec, full_graph=True)):
        paddle.seed(5)
        (x,) = leaves((2, 6, 2, 8))
        out = layer(x)
        out.backward()
        outcomes.append(np.stack([out.numpy(), x.grad.numpy()]))
    assert_same_bits(*outcomes)

    layer = Attend()
    layer.eval()
    paddle.jit.save(layer, str(tmp_path / "model"), spec)
    assert_same_bits(paddle.jit.load(str(tmp_path / "model"))(x).numpy(), layer(x).numpy())


def test_a_program_cloned_for_testing_has_no_dropout(lenient):
    (x,) = leaves((1, 6, 2, 8))
    array, expected = x.numpy(), sdpa(x, x, x).numpy()
    paddle.enable_static()
    out = sdpa(*[paddle.static.data("x", x.shape, "float16")] * 3, dropout_p=0.5)
    with pytest.warns(simamp.PaddleMismatchWarning, match="for_test"):
        program = paddle.static.default_main_program().clone(for_test=True)
    assert_same_bits(paddle.static.Executor().run(program, {"x": array}, [out])[0], expected)
