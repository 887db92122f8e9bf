import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from simamp.cli import main
from tests.support import EXAMPLES, write

pytestmark = pytest.mark.slow

BUGS = EXAMPLES / "bugs"
SPLIT = "--set hardware.matrix_unit.split_k=2 --set hardware.matrix_unit.partial_sums=tensor-dtype"


@pytest.fixture
def compare(capfd, in_process):
    def compare(script, options):
        status = main(["compare", str(script), "--json", "--no-yardstick", *options.split()])
        return status, json.loads(capfd.readouterr().out)

    return compare


@pytest.mark.parametrize(
    ("script", "options", "op", "field", "words"),
    [
        (
            "cnn_o2_float16",
            "--device a100,xpu2",
            "conv2d",
            "paddle.conv.float16",
            "xpu2 computes conv2d in int16",
        ),
        (
            "mlp_o1_float16",
            "--device a100,xpu2",
            "linear_v2",
            "paddle.matmul.float16",
            "xpu2 computes matmul_v2 in int16",
        ),
        ("mlp_o1_float16", "--set amp.enable=false", "linear_v2", "amp.enable", "AMP is off"),
        (
            "mlp_o2_bfloat16",
            "--set paddle.kernels.ops.gelu=[float32]",
            "gelu",
            "paddle.kernels.ops",
            "no bfloat16 kernel",
        ),
        (
            "bugs/flushed_gradients",
            "--device a100,mi250",
            "matmul_v2_grad",
            "hardware.matrix_unit.flush_subnormals",
            "mi250 flushes subnormal inputs",
        ),
        (
            "bugs/flushed_gradients",
            "--device mi250,a100",
            "matmul_v2_grad",
            "hardware.matrix_unit.flush_subnormals",
            "mi250 flushes subnormal inputs",
        ),
        (
            "bugs/overflow_while_unscaling",
            "--device a100,xpu2",
            "check_finite_and_unscale",
            "paddle.variants.overflow_test",
            "before",
        ),
        (
            "transformer_o1_bfloat16",
            "--set paddle.kernels.family=generic",
            "softmax",
            "paddle.kernels.family",
            "runs the generic kernel of softmax",
        ),
        ("bugs/split_k_overflow", SPLIT, "matmul_v2", "hardware.matrix_unit.split_k", "2 parts"),
        (
            "sharded_o2_float16",
            "--device a100,xpu2 --ranks 2",
            "linear_v2",
            "paddle.matmul.float16",
            "int16",
        ),
    ],
)
def test_the_cause_is_found(compare, script, options, op, field, words):
    status, report = compare(EXAMPLES / f"{script}.py", options)
    spot = report["first_difference"]["spot"]
    assert (
        status,
        spot["op"].startswith(op),
        spot["source"].startswith(str(EXAMPLES / script)),
    ) == (1, True, True)
    assert any(
        cause["field"] == field and words in cause["text"] and cause["evidence"]
        for cause in report["causes"]
    ), report["causes"]


def test_each_sides_overflows_skips_and_underflows(compare):
    _, report = compare(EXAMPLES / "overflow_recovery.py", "--device a100,cpu")
    card, cpu = report["sides"]
    assert report["one_sided"] == {
        "side": "a100",
        "kind": "nonfinite",
        "spot": card["first_nonfinite"],
    }
    assert (card["skipped_steps"], card["first_nonfinite"]["phase"]) == ([0, 1], "backward")
    assert (cpu["skipped_steps"], cpu["first_nonfinite"], len(cpu["losses"])) == ([], None, 5)
    assert list(card["loss_scales"].values()) == [2**22, 2**19, 2**16, 2**16, 2**16]
    _, report = compare(BUGS / "flushed_gradients.py", "--device a100,mi250")
    assert [side["underflow"] for side in report["sides"]] == [0, 1]
    assert report["largest_added"][0]["added"] == [0, 1]


def test_equal_runs(compare):
    status, report = compare(EXAMPLES / "mlp_o1_float16.py", "--device h100,h200")
    assert (status, report["first_difference"], report["compared_ops"] > 50) == (0, None, True)


@pytest.mark.parametrize(
    ("script", "other"),
    [
        ("cnn_o2_float16", "xpu2"),
        ("bugs/flushed_gradients", "mi250"),
        ("bugs/overflow_while_unscaling", "xpu2"),
    ],
)
def test_the_saved_repro_shows_the_difference(compare, tmp_path, script, other):
    compare(EXAMPLES / f"{script}.py", f"--device a100,{other} --save-repro {tmp_path}")
    assert "simamp" not in (tmp_path / "repro.py").read_text()
    _, report = compare(tmp_path / "repro.py", f"--device a100,{other}")
    assert report["causes"][0]["device"] == other


@pytest.mark.slow
def test_the_page_in_a_browser(compare, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    script = write(
        tmp_path / "named.py",
        """
        import paddle
        name = "<script>document.title='run'</script>"
        model = paddle.nn.Sequential((name, paddle.nn.Linear(8, 8)))
        with paddle.amp.auto_cast():
            model(paddle.randn([8, 8])).mean().backward()
        """,
    )
    page = tmp_path / "report.html"
    compare(script, f"--device a100,xpu2 --html {page}")
    assert "http" not in page.read_text().replace("http-equiv", "")
    probe = """<script>
      filter.value = "mean backward"; filter.dispatchEvent(new Event("input"));
      const shown = [...document.querySelectorAll("#ops tbody tr")].filter(row => !row.hidden);
      document.body.textContent = JSON.stringify([document.title, document.scripts.length,
        document.querySelector("h1").textContent.includes("<script>"),
        shown.map(row => row.cells[4].textContent)]);
    </script>"""
    page.write_text(page.read_text() + probe)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    dom = subprocess.run(
        [chromium, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    title, *rest = json.loads(dom.partition("<body>")[2].partition("</body>")[0])
    assert (Path(title).name, rest) == ("named.py", [2, True, ["reduce_mean_grad"]])


def test_ops_that_only_one_side_runs_are_named(tmp_path, capfd, in_process):
    script = write(
        tmp_path / "branch.py",
        """
        import paddle

        x = paddle.to_tensor([[1.0, 2.0]]) * 2
        x = paddle.nn.functional.linear(x, paddle.ones([2, 2]), paddle.ones([2]))
        y = paddle.exp(x).abs() if paddle.is_compiled_with_cuda() else paddle.tanh(x)
        """,
    )
    assert main(["compare", str(script), "--device", "a100,xpu3"]) == 0
    verdict = capfd.readouterr().out.splitlines()[0]
    assert re.search(r"Only a100 runs exp .*:\d and 1 more\. Only xpu3 runs tanh .*:\d\.$", verdict)
