"""`--save-repro`. `python -m tools.repro_survey` goes through every sample."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.errors import UnsupportedError
from simamp.ops.collectives import Receive
from tests.compare.repros import (
    OPTIMIZERS,
    events_of,
    loaded,
    sample_events,
    save,
    training,
    verdicts,
)
from tests.ops.samples import SAMPLES

#: Ops whose calls are irregular, and a spread of the rest.
WORDS = [
    "ranges", "einsum", "pad reflect", "expand", "LSTM with", "bilinear", "assign", "index tensors",
    "samplers", "fold", "plain rms_norm", "deformable", "conv2d_transpose",
]  # fmt: skip
CHOSEN = [
    sample
    for index, sample in enumerate(SAMPLES)
    if index % 8 == 0 or any(word in sample.name for word in WORDS)
]


def assert_reproduced(events, folder, device):
    for event in events:
        try:
            save(folder, [event], [event])
        except UnsupportedError as error:
            assert "needs the other ranks" in str(error)  # noqa: PT017
        else:
            assert verdicts(folder, device) == ["equals A", "equals B"], event.op


def ran(label, work, device):
    return [event for event in events_of(work, device) if event.op.label in label.split()]


def linear(amp=True):
    x, w, b = (paddle.rand(shape) for shape in ([16, 64], [64, 8], [8]))
    x.stop_gradient = w.stop_gradient = b.stop_gradient = False
    with paddle.amp.auto_cast(amp):
        y = paddle.nn.functional.linear(x, w, b)
    y.backward(paddle.rand(y.shape).astype("float16").astype(y.dtype))


@pytest.mark.parametrize("sample", CHOSEN, ids=lambda sample: sample.name)
def test_the_script_gives_a_samples_results_and_gradients(sample, tmp_path):
    assert_reproduced(sample_events(sample, "a100"), tmp_path, "a100")


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_an_update_and_the_unscaling_before_it(optimizer, tmp_path):
    events = events_of(lambda: training(optimizer), "a100")
    last = {e.op.label: e for e in events if e.key.phase in ("scaler", "optimizer")}
    assert "check_finite_and_unscale" in last
    assert any(optimizer.lower() in label for label in last)
    assert_reproduced(last.values(), tmp_path, "a100")


@pytest.mark.parametrize("device", ["a100", "xpu3"])
def test_each_op_of_a_step_with_master_weights(device, tmp_path):
    assert_reproduced(events_of(lambda: training("AdamW", "O2", 1), device), tmp_path, device)


def test_gradients_that_are_added_up_and_differentiated_again(tmp_path):
    def work():
        x = paddle.to_tensor([0.5, -1.25], stop_gradient=False)
        (slope,) = paddle.grad((x.tanh() * x).sum(), x, create_graph=True)
        (slope * slope).sum().backward()

    events = events_of(work, "a100")
    assert {"grad_add", "tanh_grad_grad"} <= {event.op.label for event in events}
    assert_reproduced(events, tmp_path, "a100")


def test_it_says_whose_results_a_machine_gets(tmp_path, capsys):
    def product():
        paddle.matmul(paddle.rand([16, 256]), paddle.rand([256, 16]))

    first, second = (ran("matmul_v2", product, device) for device in ("a100", "xpu3"))
    save(tmp_path, first, second)
    assert sorted(np.load(tmp_path / "inputs.npz")) == ["x0", "x1"]
    a, b = (np.load(tmp_path / "results.npz")[f"{side}_y0"] for side in ("first", "second"))
    gap = f"is {np.abs(a - b).max() / b.max():.3g} from B: {(a != b).sum()} of 256 values differ"
    loaded(tmp_path, paddle)["main"]()
    assert capsys.readouterr().out == f"matmul_v2 in float32, on gpu:0:\n  equals A\n  {gap}\n"
    assert verdicts(tmp_path, "xpu3")[1] == "equals B"
    assert not any("equals" in verdict for verdict in verdicts(tmp_path, "cpu"))


@pytest.mark.parametrize(
    ("fused", "apart"),
    [
        ("linear_v2", "matmul_v2 elementwise_add"),
        ("linear_v2_grad", "elementwise_add_grad matmul_v2_grad"),
    ],
)
def test_each_side_runs_its_own_way_if_one_is_fused(fused, apart, tmp_path):
    first, second = ran(fused, linear, "a100"), ran(apart, linear, "xpu3")
    assert (len(first), len(second)) == (1, 2)
    save(tmp_path, first, second)
    assert verdicts(tmp_path, "a100")[0] == "equals A"
    assert verdicts(tmp_path, "xpu3", slice(1, 2))[1] == "equals B"
    assert " = y[0]" in (tmp_path / "repro.py").read_text()


def test_sides_of_two_dtypes_keep_their_own_inputs(tmp_path):
    first, second = (ran("linear_v2", lambda a=amp: linear(a), "a100") for amp in (True, False))
    save(tmp_path, first, second)
    inputs = np.load(tmp_path / "inputs.npz")
    assert (inputs["x0"].dtype, inputs["second_x0"].dtype) == ("float16", "float32")
    found = verdicts(tmp_path, "a100")
    assert [verdict.startswith("equals") for verdict in found] == [True, False, False, True]


def test_a_kernel_that_the_machine_lacks_is_reported(tmp_path, capsys):
    events = ran("matmul_v2", lambda: paddle.matmul(*[paddle.ones([2, 2], "bfloat16")] * 2), "a100")
    save(tmp_path, events, events)
    assert verdicts(tmp_path, "a100") == ["equals A", "equals B"]
    with simamp.simulate("cpu"):
        loaded(tmp_path, paddle)["main"]()
    assert "fails: (NotFound)" in capsys.readouterr().out


def test_an_op_across_ranks_leaves_its_arrays_and_no_stale_script(tmp_path):
    (event,) = ran("exp", lambda: paddle.ones([2]).exp(), "a100")
    save(tmp_path, [event], [event])
    event.op = Receive()
    with pytest.raises(UnsupportedError, match="p_recv needs the other ranks"):
        save(tmp_path, [event], [event])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["inputs.npz", "results.npz"]
    assert list(np.load(tmp_path / "results.npz")) == ["first_y0", "second_y0"]


def test_ops_that_only_initializers_clipping_and_programs_run(tmp_path):
    def work():
        x = paddle.zeros([6])
        paddle.nn.initializer.TruncatedNormal()(x)
        paddle._C_ops.squared_l2_norm(x)
        found, rate = paddle.to_tensor([True]), paddle.full([1], 0.5)
        counts = paddle.zeros([1], "int32"), paddle.ones([1], "int32")
        paddle._C_ops.update_loss_scaling_([x * 1], found, rate * 8, *counts, 7, 2, 4.0, 0.25)
        state = x * 1, x * x, None, rate * 1, rate * 1
        paddle._C_ops.adam_(x, x * 2, rate, *state, None, ~found)

    events = events_of(work, "a100")
    labels = {"truncated_gaussian_random", "squared_l2_norm", "update_loss_scaling_", "adam_"}
    assert labels <= {event.op.label for event in events}
    assert_reproduced(events, tmp_path, "a100")
