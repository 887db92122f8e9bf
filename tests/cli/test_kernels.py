import json
import os

import numpy as np
import pytest

from simamp import paddle, simulate
from simamp.availability.kernels import support
from simamp.device import all_devices, find_device
from simamp.engine.events import OpEvent
from simamp.engine.op import Gradient
from simamp.ops import OPS
from tests.ops.samples import SAMPLES, weighted_total
from tests.support import run_simamp

F = paddle.nn.functional


@pytest.fixture
def kernels(simamp):
    def ask(line):
        status, output = simamp(f"kernels {line} --json")
        assert status == 0, output
        return json.loads(output)["ops"]

    return ask


def outcome_of(action, events):
    events.clear()
    try:
        action()
    except RuntimeError as error:
        if "(NotFound)" not in str(error):
            raise
        return "not-found"
    fell_back = any(isinstance(event, OpEvent) and event.fell_back for event in events)
    return "cpu-fallback" if fell_back else "native"


def happenings(function, device, dtype):
    with simulate(device) as machine:
        events, results = [], []
        machine.listeners.append(events.append)
        x = paddle.to_tensor(np.ones((1, 1, 2, 2)), dtype, stop_gradient=False)
        forward = outcome_of(lambda: results.append(function(x)), events)
        if not results:
            return [forward]
        dy = paddle.to_tensor(np.ones(results[0].shape), dtype)
        return [forward, outcome_of(lambda: results[0].backward(dy), events)]


def test_the_answer_is_what_happens_when_the_op_and_its_gradient_run(kernels):
    functions = {
        "F.relu6": F.relu6,
        "abs": paddle.abs,
        "flip": lambda x: paddle.flip(x, 0),
        "nearest_interp": lambda x: F.interpolate(x, [4, 4]),
    }
    seen = set()
    for found in kernels(" ".join(functions) + " --device cpu,a100,mi250,xpu1,xpu2,xpu3"):
        for device, answer in found["devices"].items():
            for dtype in answer["forward"]["outcomes"]:
                real = happenings(functions[found["asked"]], device, dtype)
                said = [answer[way]["outcomes"][dtype] for way in ("forward", "backward")]
                assert real == said[: len(real)], (found["op"], device, dtype)
                seen.add(tuple(real))
    assert {("native", "not-found"), ("native", "cpu-fallback"), ("not-found",)} <= seen


def test_each_sampled_op_and_gradient_runs_where_the_answer_says():
    checked = set()
    with simulate("xpu2") as machine:
        events, device = [], machine.device
        machine.overlooks_missing_kernels = True
        machine.listeners.append(events.append)
        for sample in SAMPLES[::3]:
            inputs = [paddle.to_tensor(x, stop_gradient=False) for x in sample.arrays()]
            if (total := weighted_total(paddle, sample.results(paddle, *inputs))) is not None:
                total.backward()
    for event in events:
        if not isinstance(event, OpEvent) or event.dtype.kind != "f":
            continue
        if event.device is not device and not event.fell_back:
            continue  # Its tensors were on the CPU.
        is_gradient = isinstance(event.op, Gradient)
        answer = support((event.op.of if is_gradient else event.op).label, device)
        kernel = answer.backward if is_gradient else answer.forward
        real = (
            "not-found" if event.lacks_kernel else "cpu-fallback" if event.fell_back else "native"
        )
        assert kernel.outcomes[event.dtype.name] == real, event.op.label
        checked.add(event.op.label)
    assert len(checked) > 200


def test_every_op_has_an_answer():
    device = find_device("a100")
    answers = {op: support(op, device) for op in OPS}
    assert answers["adam_"].backward is answers["equal"].backward is None
    assert answers["scale"].backward.name == "scale"


def test_a_gradient_that_lacks_a_dtype_stands_out(simamp):
    status, output = simamp("kernels F.relu6")
    assert status == 0
    assert "! xpu2, xpu3: the forward has float16, but relu6_grad lacks it" in output
    assert "v100 t4 a100" in output
    assert all(device.name in output for device in all_devices())


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("matmul_v2", ["matmul_v2"]),
        ("matmul_grad", ["matmul_v2"]),
        ("hardswish", ["hard_swish"]),
        ("adamw", ["adamw_"]),
        ("_C_ops.add_", ["elementwise_add"]),
        ("sum", ["sum", "reduce_sum"]),
        ("paddle._C_ops.sum", ["reduce_sum"]),
        ("paddle.sum", ["reduce_sum"]),
        ("Tensor.sum", ["reduce_sum"]),
        ("Tensor.__add__", ["scale", "elementwise_add"]),
        ("paddle.matmul", ["matmul_v2"]),
        ("paddle.nn.functional.relu6", ["relu6"]),
        ("nn.Conv2D", ["conv2d", "reshape", "elementwise_add", "depthwise_conv2d"]),
        ("ReLU", ["relu"]),
        ("optimizer.AdamW", ["adamw_"]),
        ("optimizer.RMSProp", ["rmsprop_"]),
        ("F.cross_entropy", ["softmax_with_cross_entropy", "mean", "squeeze2", "reduce_sum"]),
        ("'F.interpolate(mode=\"bilinear\")'", ["bilinear_interp_v2"]),
    ],
)
def test_names(kernels, name, ops):
    assert [found["op"] for found in kernels(f"{name} --device a100")] == ops


def test_a_borrowed_api(kernels):
    assert paddle.nn.Mish()  # Without Paddle's source, this skips the test.
    assert [found["op"] for found in kernels("nn.Mish --device a100")] == ["mish"]
    assert "pad3d" in [found["op"] for found in kernels("nn.Pad1D --device a100")]


def test_modes_and_shapes_bring_out_further_ops(kernels):
    given = {found["op"]: found["given"] for found in kernels("F.interpolate --device a100")}
    assert given["nearest_interp_v2"] == ""
    assert given["trilinear_interp_v2"] == "mode='trilinear'"
    attention = kernels("F.scaled_dot_product_attention --device a100")
    assert {"flash_attn", "softmax"} <= {found["op"] for found in attention}


def test_an_api_is_right_for_each_device(kernels):
    where = {each["op"]: [*each["devices"]] for each in kernels("nn.Linear --device a100,xpu2")}
    assert where == {"linear_v2": ["a100"], "matmul_v2": ["xpu2"], "elementwise_add": ["xpu2"]}


def test_amp_lists_and_ops_that_simamp_lacks(kernels):
    found = kernels("conv2d softmax embedding relu adam fused_attention --device a100")
    lists = ["white", "black", "black-at-O2", "none", "never-cast", "white-float16"]
    assert [each["amp_list"] for each in found] == lists
    assert [each["simulated"] for each in found] == [True] * 5 + [False]


def test_evidence_is_the_rows_own(kernels):
    def forward(line):
        ((answer,),) = [found["devices"].values() for found in kernels(line)]
        return answer["forward"]

    assert "646f6c6" in forward("relu --device a100")["source"]
    assert "later copy" in forward("linear_v2 --device a100")["source"]
    assert forward("linear_v2 --device a100@1")["evidence"] == "assumed"
    changed = forward("""relu --device a100 --set 'paddle.kernels.ops.relu=["float32"]'""")
    assert (changed["dtypes"], changed["evidence"]) == (["float32"], "assumed")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("matmull", "Did you mean matmul"),
        ("F.rleu6", "Did you mean F.relu6"),
        ("nn.linear", "Did you mean nn.Linear"),
        ("''", "Give an op such as"),
        ("paddle.save", "no function of tensors"),
        ("'F.relu(print())'", "only keywords with plain values"),
        ("'F.relu(mode=1)'", "there is no argument mode"),
        ("'F.softmax(axis=9)'", "found no arguments"),
    ],
)
def test_a_bad_name_says_what_to_do(simamp, name, message):
    status, output = simamp(f"kernels relu {name}")
    assert status == 2
    assert message in output
    assert output.count("\n") == 1


@pytest.mark.slow
def test_without_paddles_source_a_borrowed_name_says_so(tmp_path):
    env = os.environ | {"SIMAMP_PADDLE_SOURCE": str(tmp_path)}
    done = run_simamp("kernels", "F.relu6", "nn.Mish", env=env)
    assert done.returncode == 2
    assert "nn.Mish" in done.stderr
    assert "nothing can be borrowed" in done.stderr
