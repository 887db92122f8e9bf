"""Environment variables that Paddle's AMP and optimizers read."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.golden.store import switches_in

MOMENTS = "xpu_adamw_moment_dtype"
GRADIENT = np.float32([1e-6, -2e-6, 3e-6])


def adamw(steps, state=None, weight=(1, 2, 3)):
    parameter = paddle.create_parameter([3], "float32")
    parameter.set_value(np.float32(weight))
    optimizer = paddle.optimizer.AdamW(0.1, parameters=[parameter])
    optimizer.set_state_dict(state or {})
    for _ in range(steps):
        parameter.grad = paddle.to_tensor(GRADIENT)
        optimizer.step()
    return parameter.numpy(), optimizer.state_dict()


def test_an_xpu_can_keep_adamws_moments_in_float16_times_a_scale(monkeypatch):
    """Paddle's pull requests 57077 and 62688. Unscaled, this second moment would be zero."""
    with simamp.simulate("xpu2"):
        expected, exact = adamw(3)
    monkeypatch.setenv(MOMENTS, "fp16")
    with simamp.simulate("xpu2"):
        weight, state = adamw(3)
    moments = [name for name in exact if "moment" in name]
    assert [state[name].dtype for name in moments] == [paddle.float16] * 2
    for name in moments:
        stored = state[name].numpy().astype(np.float64)
        assert np.abs(stored).max() == 65504 / 2
        unscaled = stored / state[f"{name}.SCALE_VALUE"]
        np.testing.assert_allclose(unscaled, exact[name].numpy(), rtol=2e-3)
    np.testing.assert_allclose(weight, expected, rtol=1e-3)

    with simamp.simulate("xpu2"):
        halfway, saved = adamw(2)
    with simamp.simulate("xpu2"):
        np.testing.assert_array_equal(adamw(1, saved, halfway)[0], weight)


def test_only_an_xpu_reads_the_dtype_of_moments(monkeypatch):
    monkeypatch.setenv(MOMENTS, "fp16")
    assert {x.dtype for x in adamw(1)[1].values()} == {paddle.float32}


def test_the_optimizer_can_be_bypassed(monkeypatch):
    monkeypatch.setenv("FLAGS_shard_bypass_dygraph_optimizer", "1")
    weight, state = adamw(1)
    assert (weight.tolist(), state) == ([1, 2, 3], {})


def with_master_grad():
    paddle.amp.decorate(paddle.nn.Linear(1, 1), level="O2", master_grad=True)
    with paddle.amp.auto_cast(level="O2"):
        paddle.ones([1])


@pytest.mark.parametrize(
    ("variable", "device", "program"),
    [
        ("FLAGS_enable_tensor_fusion", "a100", with_master_grad),
        ("FLAGS_use_fast_math", "a100", with_master_grad),
        ("XPU_PADDLE_FA_TGEMM_FLOAT16", "xpu3", with_master_grad),
        ("PADDLE_INF_NAN_SKIP_OP", "a100", lambda: paddle.set_flags({"FLAGS_check_nan_inf": 1})),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(monkeypatch, variable, device, program):
    monkeypatch.setenv(variable, "1")
    with simamp.simulate(device), pytest.raises(simamp.UnsupportedError, match=variable):
        program()


def test_a_recording_notes_the_variables_that_can_change_a_result():
    noted = {MOMENTS: "fp16", "FLAGS_sharding_sort_parameters": "0"}
    assert switches_in(noted | {"MASTER_PORT": "1"}) == noted
