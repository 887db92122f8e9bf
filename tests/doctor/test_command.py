"""The whole command, with the runs that verify its remedies."""

import pytest

from tests.doctor.scripts import script
from tests.support import run_simamp, write

pytestmark = pytest.mark.slow


def verified(finding):
    return [remedy["change"] for remedy in finding["remedies"] if remedy["verified"]]


def test_each_device_has_its_say(doctor):
    text = script(loss="F.hardsigmoid(y).max()")
    findings = doctor(text, "--device", "v100,xpu2")["findings"]
    assert [(f["device"], f["op"]) for f in findings] == [
        ("xpu2", "reduce_max_grad"),
        ("xpu2", "hard_sigmoid_grad"),
    ]
    assert verified(findings[0]) == ['custom_black_list=["hard_sigmoid", "reduce_max"]']


def test_it_stops_after_the_steps_and_follows_gradients_between_ranks(doctor):
    text = script(
        "paddle.DataParallel(linear(1))",
        scaler="init_loss_scaling=8, use_dynamic_loss_scaling=False",
        loss="y.sum() * (1e4 if step == 2 and paddle.distributed.get_rank() else 1)",
        steps=10**9,
    ).replace("model = ", "paddle.distributed.init_parallel_env()\nmodel = ")
    text = text.replace("optimizer.clear_grad()", "")
    report = doctor(text, "--device", "v100", "--ranks", 2, "--steps", 3)
    overflow, uncleared = report["findings"]
    assert (overflow["cause"], overflow["rank"], overflow["step"]) == ("loss-scale", 1, 2)
    assert verified(overflow) == ["init_loss_scaling=2.0"]
    assert uncleared["kind"] == "uncleared-gradients"
    assert report["devices"]["v100"]["steps"] == 3


def test_what_simamp_lacks_is_listed_whole(doctor):
    text = "import paddle\nx = paddle.ones([2])\npaddle.fft.fft(x)\npaddle.fft.rfft(x)\n"
    findings = doctor(text, "--device", "a100")["findings"]
    assert {(f["kind"], f["line"][-1]) for f in findings} == {("lacking", "3"), ("lacking", "4")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import paddle\npaddle.ones([1])\n1 / 0", "ZeroDivisionError"),
        ("pass", "ran no op"),
        ("import os, paddle\npaddle.ones([1])\nos._exit(0)", "not os._exit"),
    ],
)
def test_a_script_that_fails_or_does_nothing_is_not_healthy(tmp_path, text, message):
    result = run_simamp("doctor", write(tmp_path / "train.py", text))
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Exception ignored" not in result.stderr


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
