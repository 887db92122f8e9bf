import json

import numpy as np
import pytest

from simamp import InputError, paddle
from simamp.golden.casts import cast_findings, distinct_casts
from simamp.golden.diff import Tolerance, compare
from simamp.golden.format import Cast, Line, read_casts, validate
from simamp.golden.forms import reduce
from tests.golden.training import training

RENAMED = {"names": ("first", "hidden", "last")}


@pytest.fixture
def reduced(record):
    return lambda form, name, program, **how: reduce(record(name, program, form=form, **how), form)


def test_casts_hold_what_an_op_was_given_and_what_it_ran_in(reduced):
    casts = [cast for _, cast in read_casts(reduced("casts", "old", training()))]
    assert Cast("", "linear_v2", ("float32>float16",), "float16", why="white list") in casts
    assert Cast("", "reduce_mean", ("float16>float32",), "float32", why="black list") in casts
    assert len(casts) < 24


def test_casts_outlast_all_but_the_policy(reduced):
    golden = reduced("casts", "old", training(warning="linear_0.w_0 has no gradient."))
    for switches in [
        *(RENAMED, {"swapped": True}, {"metric": True}, {"rate": 0.5}, {"batch": 1}, {"seed": 1}),
        *({"steps": 1}, {"steps": 3}, {"scale": 2.0**30}),
    ]:
        program = training(**switches, warning="linear_7.b_0 has no gradient.")
        assert reduced("casts", "new", program).read_bytes() == golden.read_bytes(), switches


@pytest.mark.parametrize(
    ("switches", "start"),
    [
        ({"black": ["linear_v2"]}, "linear_v2: float16 to float32 (black list)"),
        ({"warning": "Careful."}, 'new warning: "Careful."'),
    ],
)
def test_casts_fail_with_the_policy(record, reduced, switches, start):
    golden = reduced("casts", "old", training())
    assert compare(golden, record("same", training(), form="casts")) is None
    assert str(compare(golden, record("new", training(**switches), form="casts"))).startswith(start)


def test_casts_fail_with_a_cpu_fallback(reduced):
    old, new = (
        reduced("casts", device, lambda: paddle.ones([8], "float64").exp(), device=device)
        for device in ("a100", "xpu2")
    )
    assert "exp now falls back to the CPU" in compare(old, new).summary


def test_one_devices_casts_do_not_hide_anothers():
    def on(**dtypes):
        return distinct_casts(
            Line(device=device, step=0, phase="forward", op="exp", dtype=dtype)
            for device, dtype in dtypes.items()
        )

    findings = cast_findings(on(t4="float16", xpu2="float32"), on(t4="float32", xpu2="float16"))
    assert findings[0].text == "t4's exp: float16 to float32"


def test_casts_need_input_dtypes_which_a_plain_recording_lacks(record, reduced):
    plain = record("plain", training())
    assert b"inputs" not in plain.read_bytes()
    with pytest.raises(InputError, match="lacks the input dtypes"):
        compare(reduced("casts", "old", training()), plain)


def test_the_compact_form_names_the_first_layer_that_differs(record, reduced):
    def program(gain):
        model = paddle.nn.Sequential(
            paddle.nn.Linear(8, 8), paddle.nn.LeakyReLU(gain), paddle.nn.Linear(8, 1)
        )
        model(paddle.to_tensor(np.linspace(-1, 1, 32).reshape(4, 8), "float32")).sum().backward()

    golden = reduced("compact", "old", lambda: program(0.1))
    assert compare(golden, record("same", lambda: program(0.1))) is None
    changed = record("new", lambda: program(0.2))
    for actual in (changed, reduce(changed, "compact")):
        first = compare(golden, actual).first
        assert (first.where, first.change) == ("step 0, forward, Sequential.1", "values")
        assert "Sequential.1" in golden.read_text().splitlines()[first.line - 1]


@pytest.mark.parametrize(
    ("switches", "words"),
    [
        (RENAMED, "only layer names changed; all values are equal"),
        ({"swapped": True}, "ops, dtypes, shapes or kernels changed"),
        ({"black": ["linear_v2"]}, "(first Net.first, forward, at step 0)"),
        ({"rate": 0.2}, "loss moved"),
        ({"scale": 2.0**30}, "2 steps newly skipped"),
        ({"warning": "Careful."}, "new warning"),
    ],
)
def test_the_compact_form_fails_as_the_full_one_does(record, reduced, switches, words):
    golden = reduced("compact", "old", training())
    assert words in compare(golden, record("new", training(**switches))).summary


def test_a_mobilenets_compact_form_is_a_tenth_of_the_size(record):
    def program():
        model = paddle.vision.models.mobilenet_v3_small(scale=0.35, num_classes=10)
        optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
        for _ in range(2):
            with paddle.amp.auto_cast():
                loss = model(paddle.rand([2, 3, 8, 8])).mean()
            loss.backward()
            optimizer.step()

    with pytest.warns(UserWarning, match="global mean"):
        full = record("old", program)
    assert reduce(full, "compact").stat().st_size <= full.stat().st_size / 10


@pytest.mark.parametrize("form", ["casts", "compact"])
def test_a_reduced_file_is_version_2_and_is_refused_when_damaged(reduced, form):
    path = reduced(form, "old", training())
    header, *lines = path.read_text().splitlines(keepends=True)
    assert json.loads(header).items() >= {"simamp_golden": 2, "form": form}.items()
    assert validate(path) == len(lines) - 1
    for damaged in (
        [header, *lines[1:]],
        [header, *lines[:-1]],
        [header.replace('"simamp_golden":2', '"simamp_golden":1'), *lines],
        [header, '[999,"0"]\n', *lines[1:]],
    ):
        path.write_text("".join(damaged))
        with pytest.raises(InputError, match=r"damaged|cut short"):
            compare(path, path)


def test_what_the_forms_cannot_answer_is_refused(reduced):
    casts, compact = (reduced(form, form, training()) for form in ("casts", "compact"))
    with pytest.raises(InputError, match="nothing in common"):
        compare(casts, compact)
    with pytest.raises(InputError, match="no tolerance"):
        compare(compact, compact, Tolerance(ulps=1))
