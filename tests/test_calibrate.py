"""`simamp probe` and `simamp calibrate`."""

import ast
import json
import subprocess
import sys
from functools import cache, partial

import pytest

from simamp import paddle
from simamp.calibrate.collect import checksum, collect, noted_in
from simamp.calibrate.script import probe_text
from simamp.cli import main
from simamp.device import find_device
from simamp.device.overrides import facts, with_overrides
from simamp.engine.machine import Machine, running
from tools.round_trip import altered, round_trip

PLANNED = "float16 NT 1x6x512x24", "step=16 chunk=128 partials=half"


@cache
def saved():
    device = with_overrides(find_device("v100"), {"hardware.products.shapes": dict([PLANNED])})
    with running(Machine(device)):
        return json.dumps(collect(paddle, [("float16", "NT", 1, 6, 512, 24)]))


def calibrate(folder, text):
    (folder / "result.json").write_text(text)
    return main(["calibrate", str(folder / "result.json"), "-o", str(folder / "card.toml")])


def test_the_probe_needs_only_paddle_and_numpy():
    nodes = list(ast.walk(ast.parse(probe_text([]), feature_version=(3, 9))))
    imported = {node.names[0].name for node in nodes if isinstance(node, ast.Import)}
    imported |= {node.module.split(".")[0] for node in nodes if isinstance(node, ast.ImportFrom)}
    assert imported - sys.stdlib_module_names == {"paddle", "numpy"}


def test_a_step_that_killed_the_probe_is_skipped_the_next_time(tmp_path):
    guard = partial(noted_in, tmp_path / "journal")
    with guard("fatal"):
        left_by_a_crash = (tmp_path / "journal").read_text()
    (tmp_path / "journal").write_text(left_by_a_crash)
    with guard("fatal") as again, guard("other") as other:
        assert (again, other) == (None, "other")


@pytest.mark.slow
def test_only_what_the_second_results_bear_out_is_measured(tmp_path, capsys):
    result = json.loads(saved())
    first, _ = result["experiments"]["casts float16"]
    result["experiments"]["casts float16"][1] = first
    result["experiments"]["add_n float16"][0] = {"error": "oom\n[paddle.amp]\x1b"}
    result["place"]["reported_name"] = 'V100"\nname = "x'
    result["checksum"] = checksum(result)
    assert calibrate(tmp_path, json.dumps(result)) == 0
    card = find_device(tmp_path / "card.toml")
    assert card.hardware.functions.evidence == card.hardware.sums.evidence == "assumed"
    assert card.hardware.matrix_unit.evidence == card.hardware.products.evidence == "measured"
    assert card.hardware.products.shapes == dict([PLANNED])
    assert (card.name, card.paddle.place.reported_name) == ("card", 'V100"?name = "x')
    assert "casts float16: the fit fails on the results kept back" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:5000], "cut short"),
        (lambda text: "", "not a probe's result"),
        (lambda text: "[" * 100_000, "not a probe's result"),
        (lambda text: text + " " * (8 << 20), "too large"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "only version 1"),
        (lambda text: text.replace('"bits": "0', '"bits": "1', 1), "checksum"),
        (lambda text: text.replace('"type": "gpu"', '"type": 3'), "$.place.type"),
    ],
)
def test_a_bad_result_is_refused_by_name(tmp_path, capsys, damage, message):
    (tmp_path / "card.toml").write_text("mine")
    assert calibrate(tmp_path, damage(saved())) == 2
    error = capsys.readouterr().err
    assert "result.json: " in error
    assert message in error
    assert (tmp_path / "card.toml").read_text() == "mine"


@pytest.mark.parametrize("command", ["probe", "calibrate"])
def test_the_input_is_never_replaced(tmp_path, capsys, command):
    (given := tmp_path / "given").write_text("mine")
    assert main([command, str(given), "-o", str(given)]) == 2
    assert "would replace the input" in capsys.readouterr().err
    assert given.read_text() == "mine"


@pytest.mark.slow
def test_an_altered_device_comes_back(tmp_path):
    assert round_trip(altered(2), tmp_path) == ([], True, [])


@pytest.mark.slow
def test_the_probe_takes_a_scripts_products_forward_and_backward(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "import paddle\n"
        "x = paddle.ones([4, 32])\n"
        "x.stop_gradient = False\n"
        "paddle.nn.Linear(32, 10)(x).sum().backward()\n"
    )
    assert main(["probe", str(script), "-o", str(tmp_path / "probe.py")]) == 0
    for shape in ("'linear', 1, 4, 32, 10", "'NT', 1, 4, 10, 32", "'TN', 1, 32, 4, 10"):
        assert f"('float32', {shape})" in (tmp_path / "probe.py").read_text()


@pytest.mark.oracle
def test_real_paddle_bears_out_the_cpu(tmp_path):
    (tmp_path / "probe.py").write_text(probe_text([]))
    subprocess.run([sys.executable, "probe.py"], cwd=tmp_path, check=True, capture_output=True)
    assert calibrate(tmp_path, (tmp_path / "probe-result.json").read_text()) == 0
    card, cpu = find_device(tmp_path / "card.toml"), find_device("cpu")
    assert card.paddle.variants.evidence == card.paddle.backend.evidence == "measured"
    ours, theirs = facts(cpu), facts(card)
    of_this_machine = ("hardware.products", "hardware.matrix_unit", "paddle.amp.reported_dtypes")
    assert not [k for k in ours if ours[k] != theirs[k] and not k.startswith(of_this_machine)]
