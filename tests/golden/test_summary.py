import json
import random
import re

import numpy as np
import pytest

from simamp import paddle
from simamp.cli import main
from simamp.golden.align import SINGLE, Alignment, Keys
from simamp.golden.diff import Tolerance, compare
from tests.golden.training import training

RENAMED = {"names": ("first", "hidden", "last")}
BLACK = {"black": ["linear_v2"]}


@pytest.fixture
def change(record):
    def change(tolerance=Tolerance(), **switches):  # noqa: B008
        old = record("old", training(), tolerance.needs_tensors)
        return compare(old, record("new", training(**switches), tolerance.needs_tensors), tolerance)

    return change


def kinds(difference):
    return {f.kind for f in difference.findings if f.count and not f.minor}


@pytest.mark.parametrize(
    ("switches", "summary"),
    [
        (RENAMED, "only layer names changed; all values are equal"),
        ({"swapped": True}, r"\d ops reordered; all values are equal"),
        ({"metric": True}, "6 ops added; all earlier values are equal, and so are the later ones"),
        ({"steps": 1}, r"1 step, not 2; 1 input removed; \d+ ops removed; all earlier .* equal"),
        (
            BLACK,
            r"linear_v2: float16 to float32 in 6 places \(black list\); .*%; no step skipped",
        ),
        ({"seed": 1}, r"2 inputs changed \(first at step 0: values of float32\[4,8\]\); values .*"),
        ({"batch": 2}, r"2 inputs changed .*; shapes changed in .*\[2,8\], not \[4,8\].*"),
        ({"warning": "Careful."}, 'new warning: "Careful."; all values are equal'),
        ({"scale": 64.0}, r"loss scale 64.0, not 128.0, at step 0; .*; loss unchanged; no step .*"),
        ({"scale": 2.0**30}, r"new inf or NaN .*; 2 steps newly skipped \(step 0, 1\)"),
        (
            {**RENAMED, "swapped": True, "metric": True},
            r"6 ops added; \d ops reordered; 1 layer name changed \(Net.middle to Net.hidden\); "
            "all earlier values are equal, and so are the later ones",
        ),
    ],
)
def test_the_summary_comes_first(change, switches, summary):
    first, second = str(change(**switches)).splitlines()[:2]
    assert re.fullmatch(summary, first)
    assert second.startswith("First difference at event")


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("metric", [False, True])
@pytest.mark.parametrize(("switches", "kind"), [(BLACK, "dtype"), ({"rate": 0.2}, "values")])
def test_changes_are_told_apart_when_values_move_too(
    change, renamed, swapped, metric, switches, kind
):
    difference = change(**switches, **(RENAMED if renamed else {}), swapped=swapped, metric=metric)
    made = {kind: True, "renamed": renamed, "reordered": swapped, "added": metric, "loss": True}
    assert kinds(difference) == {name for name, is_made in made.items() if is_made}
    assert "all values" not in difference.summary


def test_the_loss_is_the_programs_and_not_a_metric(record):
    old, new = [], []
    difference = compare(
        record("old", training(metric=True, losses=old)),
        record("new", training(metric=True, rate=0.2, losses=new)),
    )
    (loss,) = (finding for finding in difference.findings if finding.kind == "loss")
    assert [np.float32(loss.expected), np.float32(loss.actual)] == [old[1], new[1]]


def test_the_summary_goes_by_the_tolerance(change):
    near = change(Tolerance(atol=1.0), **RENAMED, rate=0.1000001, swapped=True)
    assert "all values are within the tolerance" in near.summary
    assert "values changed in" in change(Tolerance(ulps=1), **RENAMED, rate=0.2).summary
    unknown = change(Tolerance(dtypes_only=True), **RENAMED, rate=0.2)
    assert "values were not compared" in unknown.summary
    assert "equal" not in near.summary + unknown.summary


def test_a_cpu_fallback_fails_even_with_equal_values(record):
    old = record("old", lambda: paddle.ones([8]).exp())
    new = old.with_name("new.jsonl")
    why = '"op":"exp","why":"no kernel, so it ran on the CPU"'
    header = '"paddle_source":"3.3.1","descriptor_digest":"0'
    new.write_text(
        old.read_text().replace('"op":"exp"', why).replace('"descriptor_digest":"', header)
    )
    assert compare(old, new).summary == (
        "descriptor changed since the recording (a100); "
        "Paddle source borrowed from: 3.3.1, not none; "
        "exp now falls back to the CPU in 1 place; all values are equal"
    )


def test_diff_prints_the_same_as_text_and_as_json(record, capsys):
    old, new = str(record("old", training())), str(record("new", training(**BLACK)))
    assert main(["diff", old, new]) == 1
    text = capsys.readouterr().out
    assert main(["diff", old, new, "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["summary"] == text.splitlines()[0]
    assert report["first_difference"]["layer"] == "Net.first"
    dtype = {"op": "linear_v2", "expected": "float16", "actual": "float32", "count": 6}
    assert report["findings"][0].items() >= dtype.items()
    assert main(["diff", old, old, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["equal"]


def test_alignment_pairs_only_equal_keys_and_leaves_none_that_could_pair():
    draw = random.Random(0)
    for _ in range(60):
        old, new = (
            np.array(draw.choices(range(draw.randint(1, 9)), k=draw.randint(0, 30)), np.int64)
            for _ in range(2)
        )
        found = Alignment(Keys(*[old] * 5), Keys(*[new] * 5), (old > 1, new > 1))
        paired = found.partner != SINGLE
        assert (old[paired] == new[found.partner[paired]]).all()
        assert sorted(found.partner[paired]) == np.flatnonzero(~found.added).tolist()
        assert (np.diff(found.partner[paired & ~found.moved]) > 0).all()
        assert not set(old[~paired]) & set(new[found.added])
