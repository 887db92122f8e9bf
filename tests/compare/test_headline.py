"""What the report leads with, and what it makes of the end of a run."""

import json

import numpy as np
import pytest

from simamp.cli import main
from simamp.compare.ending import verdict
from simamp.compare.measures import error_of
from simamp.engine.events import Key, OpEvent
from simamp.ops.normalization import BatchNorm
from tests.support import EXAMPLES, write

TRAINING = """
import paddle
model = paddle.nn.Sequential(paddle.nn.Linear(512, 16, bias_attr=False), paddle.nn.Hardswish())
optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
scaler = paddle.amp.GradScaler(init_loss_scaling=128.0)
for step in range(2):
    with paddle.amp.auto_cast():
        loss = model(paddle.randn([4, 512])).square().mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
"""


@pytest.fixture
def compare(tmp_path, capfd):
    def compare(options, source=TRAINING):
        script = write(tmp_path / "train.py", source)
        return main(["compare", str(script), *options.split()]), *capfd.readouterr()

    return compare


@pytest.mark.slow
def test_a_kernel_missing_on_one_side_is_the_difference(compare):
    status, out, err = compare("--device a100,xpu3")
    headline, cause, evidence = out.splitlines()[:3]
    assert (status, err) == (1, "")
    assert headline.startswith(
        "Only xpu3 fails: it has no float16 kernel for hard_swish (step 0, forward, Sequential.1)"
    )
    assert headline.rpartition("/")[2].startswith("train.py:")
    assert cause.endswith("It has float32 [paddle.kernels.table, published]")
    assert evidence.startswith("Evidence: ")


@pytest.mark.slow
def test_a_failure_in_backward_makes_up_no_other_difference(compare):
    _, out, _ = compare("--json --set paddle.kernels.ops.hard_swish_grad=[float32]")
    report = json.loads(out)
    spot, cause = report["failure"]["spot"], report["failure"]["cause"]
    assert (spot["op"], spot["phase"]) == ("hard_swish_grad", "backward")
    assert (cause["source"], report["first_difference"]) == ("--set", None)


@pytest.mark.slow
def test_any_error_is_a_difference_unless_both_sides_have_one(compare):
    script = "import paddle\npaddle.set_device('gpu')"
    status, out, _ = compare("--device a100,xpu2", script)
    assert (status, out.startswith("Only xpu2 fails"), "ValueError" in out) == (1, True, True)
    status, _, err = compare("--device xpu3,xpu2", script)
    assert (status, "failed on xpu3" in err) == (2, True)


@pytest.mark.usefixtures("in_process")
def test_an_overflow_comes_before_the_first_bit_and_amp_off_does_not_warn(compare):
    script = TRAINING.replace("randn([4, 512])", "full([4, 512], 1e5 if step else 0.3)")
    report = json.loads(compare("--json --device a100 --amp-off", script)[1])
    assert report["verdict"].startswith("Only a100 carries an inf or NaN, from cast (step 1,")
    assert report["first_difference"]["spot"]["step"] == 0
    assert (report["causes"][0]["field"], report["sides"][1]["warnings"]) == (
        "paddle.amp.dtypes",
        [],
    )


@pytest.mark.usefixtures("in_process")
def test_a_lone_skip_leads_unless_the_other_side_then_carries_a_nan(compare):
    script = (EXAMPLES / "bugs/diverging_training.py").read_text()
    assert compare("--device a100,xpu2", script)[1].startswith("Only xpu2 carries an inf or NaN")
    script = (EXAMPLES / "bugs/overflow_while_unscaling.py").read_text()
    report = compare("--device xpu2,a100", script)[1]
    assert report.index("Only a100 skips a step") < report.index("The first differing bit")


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("change", "is_rounding"),
    [
        ("hardware.matrix_unit.fraction_bits=14", True),
        ("paddle.random.stream=simamp", False),
    ],
)
def test_the_drift_is_set_beside_float32(compare, change, is_rounding):
    report = json.loads(compare(f"--json --device a100 --set {change}")[1])
    distances = report["drift"]["distances"]
    assert (list(distances), report["drift"]["is_rounding"]) == (
        ["loss", "gradients", "weights"],
        is_rounding,
    )
    assert 1e-5 < distances["gradients"]["from_float32"][0] < 1e-2
    assert " apart in their " in report["verdict"]


@pytest.mark.parametrize(
    ("gradients", "last_places", "most_added", "expected"),
    [
        ((1e-5, 3e-3), [1e-3, 1e-3], 1e-3, True),
        ((0.01, 0.03), [1e-3, 1e-3], 0.5, True),
        ((0.01, 0.05), [1e-3, 1e-3], 1e-3, False),
        ((np.inf, 0.01), [1e-3, 1e-3], 1e-3, False),
        ((0.6, 0.8), [1e-3, 1e-3], 1e-3, True),
        ((0.6, 0.8), [1e-3, 1e-3], 0.5, None),
        ((0.05, 1e-4), [1e-3, 1e-7], 1e-3, None),
        ((0.0, 1e-3), [1e-7, 1e-7], 1e-3, None),
    ],
)
def test_the_verdict(gradients, last_places, most_added, expected):
    assert verdict({"gradients": gradients}, ["a", "b"], last_places, most_added)[0] is expected


@pytest.mark.usefixtures("in_process")
def test_a_long_evaluation_is_only_sampled_for_replay_but_compared_in_full(compare):
    script = "import paddle\nfor i in range(100): (paddle.rand([4, 300]) * (i // 98)).sum(1)"
    report = json.loads(compare("--json --set hardware.sums.order=halves", script)[1])
    assert (report["compared_ops"], report["first_difference"]["index"]) == (300, 296)
    assert len(report["rows"]) < 150


def test_a_side_output_that_is_only_noise_makes_no_spike():
    y, mean = np.ones(100), np.full(4, 1e-5)
    event = OpEvent(Key(), BatchNorm(True, 0.9, 1e-5), (), (), y.dtype, None)
    assert error_of(event, [(y, y * 0.999), (mean, -mean)]) == pytest.approx(1e-3)
    assert 0 < error_of(event, [(y, y), (mean, -mean)]) < 1e-5
    event.key = Key(phase="backward")
    assert error_of(event, [(y, y * 0.999), (mean, -mean)]) == pytest.approx(1e-3, rel=1e-3)
