import re

import pytest

from simamp.testing.names import golden_folder
from tests.plugin.support import GOLDEN_TESTS, stored


def test_recording_comparing_and_narrowing(pytester, run, monkeypatch):
    pytester.makepyfile(test_cases=GOLDEN_TESTS)
    missing = run()
    missing.assert_outcomes(failed=5)
    missing.stdout.fnmatch_lines(["*no golden file*test_pinned/a100.jsonl*--simamp-update*"])
    run("--simamp-update").assert_outcomes(passed=5)
    run().assert_outcomes(passed=5)
    monkeypatch.setenv("NUDGE", "0.001")
    run("--junitxml=report.xml").assert_outcomes(passed=3, failed=2)
    assert (
        len(
            re.findall(
                '<failure message="[^"]*First difference',
                (pytester.path / "report.xml").read_text(),
            )
        )
        == 2
    )
    monkeypatch.setenv("NUDGE", "0.1")
    run().assert_outcomes(passed=2, failed=3)


def test_any_id_gives_a_safe_and_distinct_folder():
    names = [
        "a",
        "A",
        "a.",
        "con",
        "NUL.x",
        "a[/../..]",
        "a[\\]",
        "a[é]",
        "a[è]",
        "T::a",
        "T.a",
        "",
        "x" * 300,
        "x" * 301,
    ]
    ids = [
        f"{module}::{name}"
        for module in ("m.py", "M.py", "a/m.py", "a.m.py", "../m.py")
        for name in names
    ]
    folders = list(map(golden_folder, ids))
    assert len({folder.lower() for folder in folders}) == len(ids)
    for part in (part for folder in folders for part in folder.split("/")):
        assert re.fullmatch(r"\w([\w.-]{0,62}\w)?", part, re.ASCII)
        assert part.lower().partition(".")[0] not in ("con", "nul")


FORMS = """
import os
from simamp import paddle
RATE, TIGHT = float(os.environ.get("RATE", 0.1)), os.environ.get("TIGHT")

def train():
    model = paddle.nn.Sequential(paddle.nn.Linear(4, 4), paddle.nn.Softmax())
    optimizer = paddle.optimizer.SGD(RATE, parameters=model.parameters())
    with paddle.amp.auto_cast(custom_black_list=os.environ.get("BLACK", "").split()):
        loss = (model(paddle.rand([2, 4])) ** 2).mean()
    loss.backward()
    optimizer.step()

def test_casts(simamp_golden): train(); TIGHT or simamp_golden.casts_only()
def test_dtypes(simamp_golden): train(); TIGHT or simamp_golden.dtypes_only()
def test_close(simamp_golden): train(); TIGHT or simamp_golden.tolerance(rtol=0.01, atol=0.01)
def test_compact(simamp_golden): train(); TIGHT or simamp_golden.compact()
def test_overflow(simamp_golden):
    simamp_golden.tolerance(1, rtol=10.0)
    value = float("inf") if os.environ.get("BLACK") else 65504.0
    simamp_golden.pin(x=paddle.to_tensor([value]).astype("float16"))
"""


@pytest.mark.slow
def test_an_update_rewrites_only_what_fails_or_has_another_form(pytester, run, monkeypatch):
    def rewritten():
        before = stored(pytester.path / "golden")
        run("--simamp-update").assert_outcomes(passed=5)
        after = stored(pytester.path / "golden")
        return {name.split("/")[1] for name in before if before[name] != after.get(name)}

    pytester.makepyfile(test_forms=FORMS)
    run("--simamp-update").assert_outcomes(passed=5)
    with monkeypatch.context() as patch:
        patch.setenv("BLACK", "linear_v2")
        result = run()
        result.assert_outcomes(failed=5)
        result.stdout.fnmatch_lines(["*linear_v2: float16 to float32*", "First difference*"])
    monkeypatch.setenv("RATE", "0.101")
    assert rewritten() == {"test_compact"}
    monkeypatch.setenv("TIGHT", "1")
    assert rewritten() == {"test_casts", "test_dtypes", "test_close", "test_compact"}
