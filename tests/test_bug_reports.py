"""Public AMP bugs, each with its wrong and its right value."""

import runpy
import sys

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.device import find_device
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.engine.machine import Machine, running
from simamp.loading.alias import paddle_alias
from tests.support import EXAMPLES

SPLIT = "hardware.matrix_unit.split_k=2 hardware.matrix_unit.partial_sums=tensor-dtype"
# The script, the device, then descriptor fields, variables and arguments, and what it prints.
RUNS = [
    ("tf32_matmul", "a100", "FLAGS_cublas_allow_tf32=1", "-44.56250000"),
    ("tf32_matmul", "a100", "", "-44.54772186"),
    ("tf32_matmul", "v100", "FLAGS_cublas_allow_tf32=1", "-44.54772186"),
    ("xpu_matmul_drift", "xpu3", "", "4096.0"),
    ("xpu_matmul_drift", "xpu3", "XPU_PADDLE_FC_FLOAT=1", "4097.0"),
    ("xpu_matmul_drift", "a100", "", "4097.0"),
    ("truncated_bfloat16", "cpu", "hardware.functions.bfloat16_casts=truncate", "0x3eaa 0x477f"),
    ("truncated_bfloat16", "cpu", "", "0x3eab 0x4780"),
    ("overflow_while_unscaling", "xpu2", "", "weight -inf, scale 0.5"),
    ("overflow_while_unscaling", "xpu3", "", "weight 1.0, scale 0.25"),
    ("overflow_while_unscaling", "a100", "", "weight 1.0, scale 0.25"),
    ("diverging_training", "xpu2", "", "loss nan"),
    ("diverging_training", "a100", "", "loss 0.0637"),
    ("vanishing_gradient", "a100", "", "paddle.float16 0"),
    ("vanishing_gradient", "a100", "--master-grad", "paddle.float32 1.4901161e-08"),
    ("attention_overflow", "a100", "", "loss nan"),
    ("attention_overflow", "a100", "--divide-first", "loss 4.5154"),
    ("convolution_overflow", "a100", "", "inf"),
    ("convolution_overflow", "a100", "--bfloat16", "90112.0"),
    ("convolution_overflow", "v100", "--bfloat16", "90000.0"),
    ("scaling_under_bfloat16", "a100", "--nested", "65536.0 True"),
    ("scaling_under_bfloat16", "a100", "", "1.0 False"),
    ("add_n_in_float16", "a100", "hardware.sums.add_n=tensor-dtype", "2048.0"),
    ("add_n_in_float16", "a100", "", "2050.0"),
    ("flushed_gradients", "mi250", "", "0.0"),
    ("flushed_gradients", "mi250", "hardware.matrix_unit.flush_subnormals=false", "0.001953125"),
    ("flushed_gradients", "a100", "", "0.001953125"),
    ("half_partial_overflow", "h100", "", "nan"),
    ("half_partial_overflow", "h100", "--padded", "0.0"),
    ("half_partial_overflow", "a100", "", "0.0"),
    ("split_k_overflow", "a100", SPLIT, "nan"),
    ("split_k_overflow", "a100", "", "0.0"),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("script", "device", "settings", "expected"), RUNS)
def test_example_prints(monkeypatch, capsys, script, device, settings, expected):
    words = settings.split()
    for variable in (word for word in words if word[0].isupper()):
        monkeypatch.setenv(*variable.split("="))
    monkeypatch.setattr(sys, "argv", [script, *(word for word in words if word[0] == "-")])
    fields = parse_overrides(word for word in words if word[0].islower())
    with running(Machine(with_overrides(find_device(device), fields))), paddle_alias():
        runpy.run_path(str(EXAMPLES / "bugs" / f"{script}.py"))
    assert capsys.readouterr().out.splitlines()[-1] == expected


@pytest.mark.parametrize(("master_weight", "expected"), [(None, 0.990234375), (False, 1.0)])
def test_static_o2_keeps_master_weights(master_weight, expected):
    """Paddle pull request 53012: a hundred updates of -1e-4 to a float16 weight of 1."""
    with paddle.pir_utils.OldIrGuard():
        weight = paddle.static.create_parameter(
            [1, 1], "float32", default_initializer=paddle.nn.initializer.Constant(1)
        )
        loss = paddle.matmul(paddle.static.data("x", [1, 1]), weight).mean()
        inner = paddle.optimizer.AdamW(1e-4, weight_decay=0.0)
        optimizer = paddle.static.amp.decorate(
            inner, level="O2", master_weight=master_weight, init_loss_scaling=8
        )
        optimizer.minimize(loss)
        (update,) = (
            op
            for op in paddle.static.default_main_program().global_block().ops
            if op.type == "adamw"
        )
        assert (
            inner._multi_precision
            == ("MasterParam" in update.input_names)
            == (master_weight is None)
        )

        executor = paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        optimizer.amp_init(None)
        for _ in range(100):
            (value,) = executor.run(feed={"x": np.ones((1, 1), "float32")}, fetch_list=[weight])
    assert (value.dtype, value.item()) == (np.float16, expected)


def test_an_unfit_gpu_warns_and_runs_in_float32():
    """Paddle pull request 55364."""
    with simamp.simulate("v100"):
        layer = paddle.amp.decorate(
            paddle.nn.Conv2D(1, 1, 1, bias_attr=False), level="O2", dtype="bfloat16"
        )
        message = "Tesla V100-SXM2-16GB, with Compute Capability: 7.0"
        with (
            pytest.warns(UserWarning, match=message),
            paddle.amp.auto_cast(level="O2", dtype="bfloat16"),
        ):
            output = layer(paddle.ones([1, 1, 2, 2]))
        assert layer.weight.dtype == output.dtype == paddle.float32


@pytest.mark.parametrize(
    ("generation", "dtype"), [(1, "float16"), (1, "bfloat16"), (2, "bfloat16")]
)
def test_the_xpu_warning_names_the_right_generation(generation, dtype):
    """Paddle pull request 65525."""
    with (
        simamp.simulate(f"xpu{generation}"),
        pytest.warns(UserWarning, match="XPU") as caught,
        paddle.amp.auto_cast(dtype=dtype),
    ):
        assert not paddle.is_autocast_enabled()
    assert [str(w.message) for w in caught] == [
        f"XPUVersion.XPU{generation} does not support {dtype} amp."
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("device", "inside"), [("a100", (True, "bfloat16")), ("cpu", (False, "float16"))]
)
def test_autocast_state_can_be_asked_for(device, inside):
    """Paddle pull request 74441."""

    def state():
        assert (
            paddle.get_autocast_dtype()
            == paddle.get_autocast_gpu_dtype()
            == paddle.amp.get_autocast_cpu_dtype()
        )
        return paddle.is_autocast_enabled(), paddle.get_autocast_dtype()

    with simamp.simulate(device):
        assert state() == (False, "float16")
        with paddle.amp.auto_cast(dtype="bfloat16"):
            assert state() == inside
            with paddle.amp.auto_cast(False):
                assert state() == (False, "float16")
