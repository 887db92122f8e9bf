"""The verdict, and the runs that verify its remedies."""

import pytest

import simamp
from tests.doctor.scripts import script
from tests.support import EXAMPLES, shared_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OVERFLOWS = "nn.Sequential(linear(300), linear(300), nn.Softsign())"


def verified(finding):
    return [remedy.change for remedy in finding.remedies if remedy.verified]


def test_the_remedies_for_an_overflow_cure_it_when_pasted(diagnosed):
    model = "nn.Sequential(linear(300), nn.Sequential(linear(300), nn.Softsign()), linear(1))"
    (found,) = diagnosed(script(model)).findings
    assert (found.kind, found.op, found.layer) == (
        "overflow",
        "matmul_v2",
        "Sequential.1.0",
    )
    listed, layers, dtype = verified(found)
    assert (listed, dtype) == ('custom_black_list=["matmul_v2"]', 'dtype="bfloat16"')
    assert [remedy.half_share for remedy in found.remedies] == [0, 0.6667, 1]
    for cured in (script(model, cast=listed), script(f"{model}\n{layers}")):
        assert not diagnosed(cured).findings


@pytest.mark.oracle
def test_the_attention_that_overflows(diagnosed):
    path = shared_file("faults/attention_nan.py")
    (found,) = diagnosed(path).findings
    assert (found.op, found.layer, found.line) == (
        "matmul_v2",
        "Net.blocks.1",
        f"{path}:11",
    )
    assert not diagnosed(path, "a100", "--fix").findings


def test_one_culprit_among_thirty_op_types_takes_ten_runs(diagnosed):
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
    report = diagnosed(text)
    (found,) = report.findings
    assert (found.op, verified(found)[0]) == (
        "elementwise_div",
        'custom_black_list=["elementwise_mul"]',
    )
    assert report.runs <= 10


def test_a_scale_is_judged_by_whether_it_can_settle(diagnosed):
    settling = diagnosed(script(scaler="", loss="y.sum() * 1000"))
    assert (settling.findings, settling.seen.skipped) == ([], [0, 1, 2])
    fixed = script(scaler="use_dynamic_loss_scaling=False", loss="y.sum() * 1000")
    (found,) = diagnosed(fixed).findings
    assert (found.cause, verified(found)) == ("loss-scale", ["init_loss_scaling=32.0"])


@pytest.mark.parametrize(
    ("loss", "op"), [("(y - 2).log().sum()", "log"), ("(y - y).sqrt().sum()", "sqrt_grad")]
)
def test_a_nan_that_float32_gives_too(diagnosed, loss, op):
    (found,) = diagnosed(script(loss=loss)).findings
    assert (found.kind, found.op, verified(found)) == ("float32-nan", op, [])


def test_a_higher_scale_cures_an_underflow(diagnosed):
    (found,) = diagnosed(script(loss="y.sum() * 2**-30"), "v100").findings
    assert (found.kind, verified(found)) == ("underflow", ["init_loss_scaling=65536.0"])


@pytest.mark.parametrize(
    ("example", "device", "cause", "cure"),
    [
        ("diverging_training", "xpu2", "backward", "master_grad=True"),
        ("vanishing_gradient", "v100", "unscaling", "master_grad=True"),
        ("scaling_under_bfloat16", "v100", "bfloat16", 'dtype="float16"'),
    ],
)
def test_known_bugs(diagnosed, example, device, cause, cure):
    (found,) = diagnosed(EXAMPLES / f"bugs/{example}.py", device).findings
    assert (found.cause, verified(found)) == (cause, [cure])


@pytest.mark.parametrize(
    "example", ["cnn_o2_float16", "static_o2_float16", "transformer_o1_bfloat16"]
)
def test_a_healthy_script_has_no_finding(diagnosed, example):
    diagnosis = diagnosed(EXAMPLES / f"{example}.py")
    assert not diagnosis.findings
    assert diagnosis.seen.headroom.rooms


def test_a_cure_counts_though_the_scale_has_yet_to_settle(diagnosed):
    text = script(OVERFLOWS, scaler="", loss="y.sum() * 1000", steps=2)
    (found,) = diagnosed(text.replace(", nn.Softsign()", ", linear(1e-5)")).findings
    assert verified(found)[0] == 'custom_black_list=["matmul_v2"]'


def test_two_culprits_are_both_listed(diagnosed):
    loss = "y.sum() + (paddle.full([1], 300, 'float16') * paddle.full([1], 300, 'float16')).sum()"
    (found,) = diagnosed(script(OVERFLOWS, loss=loss)).findings
    assert verified(found)[0] == 'custom_black_list=["elementwise_mul", "matmul_v2"]'


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("paddle.full([1], 1e9).astype('float16')", ("overflow", "cast")),
        ("paddle.full([1], -1.0).log()", ("float32-nan", "log")),
    ],
)
def test_a_fault_that_no_setting_cures_is_listed_beside_the_first(diagnosed, other, expected):
    findings = diagnosed(script(OVERFLOWS, loss=f"y.sum() + {other}.astype('float32')")).findings
    assert {(f.kind, f.op) for f in findings} == {("overflow", "matmul_v2"), expected}
    assert not any(map(verified, findings))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_nan_in_the_data_is_not_amps_doing(diagnosed, dtype):
    loss = f"(y * paddle.to_tensor([float('nan') if step else 1], '{dtype}')).sum()"
    (found,) = diagnosed(script(loss=loss)).findings
    assert (found.kind, found.cause, found.step) == ("float32-nan", "input", 1)


def test_an_overflow_and_a_missing_kernel_each_have_a_remedy(diagnosed):
    text = script("nn.Sequential(linear(300), linear(300))", loss="F.hardsigmoid(y).sum()")
    kernel, overflow = diagnosed(text, "xpu2").findings
    assert verified(kernel) == ['custom_black_list=["hard_sigmoid"]']
    assert verified(overflow)[0] == 'custom_black_list=["matmul_v2"]'


@pytest.mark.parametrize("leave", ["raise SystemExit", "1 / 0"])
@pytest.mark.parametrize("steps", [0, 3])
def test_a_script_that_leaves_early_is_not_cured(diagnosed, leave, steps):
    text = script(OVERFLOWS, steps=steps) + (
        "with paddle.amp.auto_cast(): model(paddle.ones([1, 1]))\n"
    )
    check = "with paddle.amp.auto_cast(): y = linear(1)(paddle.ones([1, 1]))\n"
    check += f"if y.dtype != paddle.float16: {leave}\n"
    (found,) = diagnosed(text.replace("for step", f"{check}for step")).findings
    assert not verified(found)


def test_a_failure_is_not_put_down_to_a_scale_that_is_settling(diagnosed):
    with pytest.raises(simamp.InputError, match="ZeroDivisionError"):
        diagnosed(script(scaler="", loss="y.sum() * 1000") + "1 / 0")


def test_a_wrapped_layer_keeps_in_float32_what_the_scripts_list_did(diagnosed):
    block = """type("Block", (nn.Layer,), {"forward": lambda self, x: (x * x) @ x})()"""
    first = "nn.Linear(1, 1, nn.initializer.Constant(300))"
    model = f"nn.Sequential(('first', {first}), ('no-identifier', {block}))"
    options = {"cast": 'custom_black_list=["matmul_v2"]', "loss": "y.sum() * 1e-6"}
    (found,) = diagnosed(script(model, **options)).findings
    assert not diagnosed(script(f"{model}\n{verified(found)[1]}", **options)).findings


def test_a_layer_that_casts_for_itself_is_not_offered_for_wrapping(diagnosed):
    model = f"{OVERFLOWS}\nmodel[1].forward = paddle.amp.auto_cast()(model[1].forward)"
    (found,) = diagnosed(script(model)).findings
    assert verified(found) == ['custom_black_list=["matmul_v2"]', 'dtype="bfloat16"']


def test_an_op_cannot_be_in_both_lists(diagnosed):
    (found,) = diagnosed(script(OVERFLOWS, cast='custom_white_list=["matmul_v2"]')).findings
    assert found.remedies[0].where.endswith("matmul_v2 taken out of custom_white_list")


def test_a_weight_that_decorate_overflows_needs_no_search(diagnosed):
    text = script("paddle.amp.decorate(linear(1e5), level='O2')", cast="level='O2'")
    diagnosis = diagnosed(text, "v100")
    assert "excluded_layers" in diagnosis.findings[0].remedies[0].change
    assert diagnosis.runs == 2


def test_a_static_programs_remedy_names_its_own_list(diagnosed):
    text = (EXAMPLES / "static_o2_float16.py").read_text().replace("- 3) / 4", "- 3) * 300")
    (found,) = diagnosed(text.replace('"O2"', '"O1"').replace("=128", "=1")).findings
    assert [remedy.where.partition(",")[0] for remedy in found.remedies] == [
        "in AutoMixedPrecisionLists",
        "in static.amp.decorate",
    ]
