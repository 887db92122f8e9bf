"""What a place used to decide is a field, which follows the place until it is set."""

import json

import pytest

from simamp import paddle
from simamp.device import find_device
from simamp.device.overrides import with_overrides
from simamp.engine.machine import Machine, running
from tests.support import labels, op_events, run_simamp, write

CUSTOM = {"paddle.place.type": "custom", "paddle.place.custom_type": "npu"}


def ops_of(program, changes):
    with running(Machine(with_overrides(find_device("a100"), changes))):
        x, half = paddle.ones([2, 2]), paddle.ones([2, 2], "float16")
        bias = paddle.ones([2])
        with op_events() as events:
            program(x, half, bias)
    return labels(events)


def white_exp(x, half, bias):
    with paddle.amp.auto_cast(custom_white_list=["exp"]):
        paddle.exp(x)


@pytest.mark.parametrize(
    ("field", "value", "program", "before", "after"),
    [
        (
            "fused_linear", True, lambda x, half, bias: paddle.nn.functional.linear(x, x, bias),
            ["matmul_v2", "elementwise_add"], ["linear_v2"],
        ),
        ("scalar_division", "scale", lambda x, half, bias: x / 3, ["div_scale"], ["scale"]),
        (
            "mixed_add", True, lambda x, half, bias: x + half,
            ["cast", "elementwise_add"], ["elementwise_add"],
        ),
        ("lists_unsupported_ops", True, white_exp, ["cast", "exp"], ["exp"]),
    ],
)  # fmt: skip
def test_a_custom_device_chooses_for_itself(field, value, program, before, after):
    custom = CUSTOM | {"paddle.kernels.ops.exp": ["float32"]}
    assert ops_of(program, custom) == before
    assert ops_of(program, custom | {f"paddle.backend.{field}": value}) == after


@pytest.mark.parametrize(("switches", "compute"), [("none", "float32"), ("xpu", "int16")])
def test_a_custom_device_chooses_its_switches(monkeypatch, switches, compute):
    monkeypatch.setenv("XPU_PADDLE_FC_INT16", "1")
    device = with_overrides(find_device("a100"), CUSTOM | {"paddle.backend.switches": switches})
    with running(Machine(device)), op_events() as events:
        paddle.ones([1, 1]) @ paddle.ones([1, 1])
    assert events[-1].device.paddle.matmul.float32 == compute


def test_only_a_stated_field_is_inherited(tmp_path):
    base = write(
        tmp_path / "base.toml", 'name = "b"\nextends = "a100"\npaddle.backend.mixed_add = true'
    )
    backend = with_overrides(find_device(base), CUSTOM).paddle.backend
    assert (backend.mixed_add, backend.fused_linear) == (True, False)


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ("fused_linear=false", "paddle.nn.functional.linear(x, x, x[0])"),
        ("scalar_division=scale", "x / 7"),
    ],
)
def test_compare_names_the_field(tmp_path, change, line):
    script = write(
        tmp_path / "it.py",
        f"""
        import paddle
        x = paddle.randn([16, 16])
        with paddle.amp.auto_cast():
            {line}
        """,
    )
    device = "a100" if "linear" in change else "cpu"
    key = f"paddle.backend.{change}"
    result = run_simamp("compare", script, "--device", device, "--set", key, "--json")
    assert key.partition("=")[0] in [
        cause["field"] for cause in json.loads(result.stdout)["causes"]
    ]
