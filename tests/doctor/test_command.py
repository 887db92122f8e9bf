"""The whole command, with the runs that verify its remedies."""

import pytest

from tests.support import EXAMPLES, run_simamp, shared_file, write

pytestmark = pytest.mark.slow

TRAINING = """
import paddle
from paddle import nn
import paddle.nn.functional as F

def linear(weight):
    return nn.Linear(1, 1, nn.initializer.Constant(weight), bias_attr=False)

model = {model}
optimizer = paddle.optimizer.SGD(1e-9, parameters=model.parameters())
scaler = paddle.amp.GradScaler({scaler})
for step in range({steps}):
    with paddle.amp.auto_cast({cast}):
        y = model(paddle.ones([1, 1]))
        loss = {loss}
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    print(step, float(loss))
"""


def script(model="linear(1)", scaler="init_loss_scaling=8", cast="", loss="y.sum()", steps=3):
    return TRAINING.format(model=model, scaler=scaler, cast=cast, loss=loss, steps=steps)


def verified(finding):
    return [remedy["change"] for remedy in finding["remedies"] if remedy["verified"]]


def test_the_remedies_for_an_overflow_cure_it_when_pasted(doctor):
    model = "nn.Sequential(linear(300), nn.Sequential(linear(300), nn.Softsign()), linear(1))"
    (found,) = doctor(script(model), "--device", "a100")["findings"]
    assert (found["kind"], found["op"], found["layer"]) == (
        "overflow",
        "matmul_v2",
        "Sequential.1.0",
    )
    listed, layers, dtype = verified(found)
    assert (listed, dtype) == ('custom_black_list=["matmul_v2"]', 'dtype="bfloat16"')
    assert [remedy["half_share"] for remedy in found["remedies"]] == [0, 0.6667, 1]
    for cured in (script(model, cast=listed), script(f"{model}\n{layers}")):
        assert not doctor(cured, "--device", "a100")["findings"]


def test_the_attention_that_overflows(doctor):
    path = shared_file("faults/attention_nan.py")
    (found,) = doctor(path, "--device", "a100")["findings"]
    assert (found["op"], found["layer"], found["line"]) == (
        "matmul_v2",
        "Net.blocks.1",
        f"{path}:11",
    )
    assert not doctor(path, "--device", "a100", "--", "--fix")["findings"]


def test_one_culprit_among_thirty_op_types_takes_ten_runs(doctor):
    """The op that fails, a division, is not the one that lost the bits."""
    ops = """abs atan ceil cos erf floor round sigmoid sign sin sqrt tanh trunc F.elu F.gelu
    F.hardshrink F.hardsigmoid F.hardswish F.hardtanh F.leaky_relu F.log_sigmoid F.mish F.relu
    F.relu6 F.selu F.silu F.softsign""".split()  # noqa: SIM905
    calls = ", ".join(op if "." in op else f"paddle.{op}" for op in ops)
    text = f"""
        import paddle
        import paddle.nn.functional as F

        x = paddle.full([1], 2.0**-13, "float16")
        with paddle.amp.auto_cast():
            [op(x) for op in ({calls})]
            print(x / (x * x) + x)
    """
    report = doctor(text, "--device", "a100")
    (found,) = report["findings"]
    assert (found["op"], verified(found)[0]) == (
        "elementwise_div",
        'custom_black_list=["elementwise_mul"]',
    )
    assert report["devices"]["a100"]["runs"] <= 10


def test_a_scale_is_judged_by_whether_it_can_settle(doctor):
    settling = doctor(script(scaler="", loss="y.sum() * 1000"), "--device", "a100")
    assert (settling["findings"], settling["devices"]["a100"]["skipped_steps"]) == ([], [0, 1, 2])
    fixed = script(scaler="use_dynamic_loss_scaling=False", loss="y.sum() * 1000")
    (found,) = doctor(fixed, "--device", "a100")["findings"]
    assert (found["cause"], verified(found)) == ("loss-scale", ["init_loss_scaling=32.0"])


@pytest.mark.parametrize(
    ("loss", "op"), [("(y - 2).log().sum()", "log"), ("(y - y).sqrt().sum()", "sqrt_grad")]
)
def test_a_nan_that_float32_gives_too(doctor, loss, op):
    (found,) = doctor(script(loss=loss), "--device", "a100")["findings"]
    assert (found["kind"], found["op"], verified(found)) == ("float32-nan", op, [])


def test_a_higher_scale_cures_an_underflow(doctor):
    (found,) = doctor(script(loss="y.sum() * 2**-30"), "--device", "v100")["findings"]
    assert (found["kind"], verified(found)) == ("underflow", ["init_loss_scaling=65536.0"])


def test_missing_kernels_share_one_list_and_each_device_has_its_say(doctor):
    text = script(loss="F.hardsigmoid(y).max()")
    findings = doctor(text, "--device", "a100,xpu2")["findings"]
    assert [(f["device"], f["op"]) for f in findings] == [
        ("xpu2", "reduce_max_grad"),
        ("xpu2", "hard_sigmoid_grad"),
    ]
    assert verified(findings[0]) == ['custom_black_list=["hard_sigmoid", "reduce_max"]']


def test_it_stops_after_the_steps_and_finds_one_ranks_overflow(doctor):
    text = script(
        "paddle.DataParallel(linear(300))",
        loss="(y * (300 if step == 1 and paddle.distributed.get_rank() else 1)).sum()",
        steps=10**9,
    ).replace("model = ", "paddle.distributed.init_parallel_env()\nmodel = ")
    report = doctor(text, "--device", "v100", "--ranks", 2, "--steps", 3)
    (found,) = report["findings"]
    assert (found["op"], found["rank"], found["step"]) == ("scale", 1, 1)
    assert verified(found) == ['custom_black_list=["scale"]']
    assert report["devices"]["v100"]["steps"] == 3


def test_what_simamp_lacks_is_listed_whole(doctor):
    text = "import paddle\nx = paddle.ones([2])\npaddle.fft.fft(x)\npaddle.fft.rfft(x)\n"
    findings = doctor(text, "--device", "a100")["findings"]
    assert {(f["kind"], f["line"][-1]) for f in findings} == {("lacking", "3"), ("lacking", "4")}


@pytest.mark.parametrize(
    ("example", "device", "cause", "cure"),
    [
        ("diverging_training", "xpu2", "backward", "master_grad=True"),
        ("vanishing_gradient", "v100", "unscaling", "master_grad=True"),
        ("scaling_under_bfloat16", "v100", "bfloat16", 'dtype="float16"'),
    ],
)
def test_known_bugs(doctor, example, device, cause, cure):
    (found,) = doctor(EXAMPLES / f"bugs/{example}.py", "--device", device)["findings"]
    assert (found["cause"], verified(found)) == (cause, [cure])


@pytest.mark.parametrize(
    "example", ["cnn_o2_float16", "static_o2_float16", "transformer_o1_bfloat16"]
)
def test_a_healthy_script_has_no_finding(doctor, example):
    report = doctor(EXAMPLES / f"{example}.py", "--device", "a100")
    assert not report["findings"]
    assert report["devices"]["a100"]["headroom"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("import paddle\npaddle.ones([1])\n1 / 0", "ZeroDivisionError"), ("pass", "ran no op")],
)
def test_a_script_that_fails_or_does_nothing_is_not_healthy(tmp_path, text, message):
    result = run_simamp("doctor", write(tmp_path / "train.py", text))
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_page_keeps_users_text_as_text(tmp_path):
    text = script(
        'type("<script>x", (nn.Sequential,), {})(linear(1))', cast='custom_black_list=["<b>"]'
    )
    page = tmp_path / "report.html"
    result = run_simamp(
        "doctor", write(tmp_path / "train.py", text), "--device", "a100", "--html", page
    )
    assert "Remedy (not run)" in result.stdout
    assert "&lt;script&gt;x.0" in page.read_text()
    assert "<script>" not in page.read_text()
    assert "<b>'" not in page.read_text()
