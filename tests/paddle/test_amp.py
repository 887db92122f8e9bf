import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.paddle import nn
from tests.support import labels, op_events

F = nn.functional


def ones(dtype="float32"):
    return paddle.ones([2, 2], dtype)


@pytest.mark.parametrize(
    ("options", "compute", "dtype", "reason"),
    [
        ({}, lambda: ones() @ ones(), "float16", "white list"),
        ({}, lambda: F.softmax(ones("float16")), "float32", "black list"),
        ({}, lambda: ones("float16") * ones(), "float32", "promoted by float32 input 2"),
        ({}, lambda: F.relu(ones("bfloat16")), "float16", "no float32 input"),
        ({}, lambda: ones("float64") @ ones("float64"), "float64", ""),
        ({}, lambda: ones("float16").exp_(), "float16", ""),
        ({}, lambda: ones().cpu() @ ones().cpu(), "float32", "the inputs are on the CPU"),
        (
            {"level": "OD"},
            lambda: F.relu(ones("float16")),
            "float32",
            "not in the white list at OD",
        ),
        ({"level": "O2"}, lambda: F.softmax(ones("float16")), "float16", "no float32 input"),
        (
            {"level": "O2", "use_promote": False},
            lambda: ones() * 2,
            "float16",
            "O2 without promotion",
        ),
        ({"level": "O0"}, lambda: ones() @ ones(), "float32", ""),
        ({"custom_black_list": ["matmul_v2"]}, lambda: ones() @ ones(), "float32", "black list"),
        ({"custom_black_list": ["matmul"]}, lambda: ones() @ ones(), "float16", "white list"),
        (
            {"custom_white_list": ["softmax"], "dtype": "bfloat16"},
            lambda: F.softmax(ones()),
            "bfloat16",
            "white list",
        ),
        (
            {"level": "O2", "dtype": "bfloat16"},
            lambda: F.l1_loss(ones("bfloat16"), ones("bfloat16")),
            "float32",
            "no bfloat16 kernel",
        ),
    ],
)
def test_decisions_and_their_reasons(options, compute, dtype, reason):
    with op_events() as events, paddle.amp.auto_cast(**options):
        result = compute()
    assert (str(result.dtype), events[-1].reason) == (f"paddle.{dtype}", reason)


@pytest.mark.parametrize(
    ("device", "ops", "dtype"),
    [("a100", ["linear_v2"], "float16"), ("xpu2", ["matmul_v2", "elementwise_add"], "float32")],
)
def test_only_cuda_builds_fuse_linear(device, ops, dtype):
    with simamp.simulate(device):
        layer, x = nn.Linear(2, 2), ones()
        with op_events() as events, paddle.amp.auto_cast():
            assert layer(x).dtype == getattr(paddle, dtype)
    assert [label for label in labels(events) if label != "cast"] == ops


def test_the_legacy_linear_flag_is_read_from_the_environment(monkeypatch):
    monkeypatch.setenv("FLAGS_use_legacy_linear", "true")
    with simamp.simulate("a100"), paddle.amp.auto_cast():
        assert nn.Linear(2, 2)(ones()).dtype == paddle.float32


def test_blocks_nest_and_are_left_even_by_an_error():
    with paddle.autocast("cuda", "bfloat16"):
        with (
            pytest.raises(ZeroDivisionError),
            paddle.amp.amp_guard(custom_black_list={"matmul_v2"}),
        ):
            1 / 0  # noqa: B018
        assert (ones() @ ones()).dtype == paddle.bfloat16
    assert (ones() @ ones()).dtype == paddle.float32


def test_promotion_without_amp():
    assert (ones("float16") + ones("bfloat16")).dtype == paddle.float32
    assert (ones("float16") * paddle.ones([])).dtype == paddle.float16
    assert ones("bfloat16").multiply_(ones()).dtype == paddle.float32
    with pytest.raises(TypeError, match="Type promotion"):
        ones() + ones("int64")
    with pytest.raises(ValueError, match="float32 and float16"):
        ones() @ ones("float16")


@pytest.mark.parametrize(("dtype", "norm"), [("float16", "float32"), ("bfloat16", "bfloat16")])
def test_decorate_spares_norms_and_excluded_layers(dtype, norm):
    model = nn.Sequential(
        nn.Linear(2, 2), nn.LayerNorm(2), nn.BatchNorm1D(2), nn.Linear(2, 2), nn.Conv2D(1, 1, 1)
    )
    paddle.amp.decorate(
        model, level="O2", dtype=dtype, excluded_layers=[model[3], nn.Conv2D], save_dtype="float32"
    )
    assert [layer.weight.dtype.name.lower() for layer in model] == [
        dtype,
        norm,
        "float32",
        "float32",
        "float32",
    ]
    assert {tensor.dtype for tensor in model.state_dict().values()} == {paddle.float32}


@pytest.mark.filterwarnings("ignore:Accumulating")
@pytest.mark.parametrize("master_weight", [None, False])
@pytest.mark.parametrize("device", ["a100", "xpu2"])
@pytest.mark.parametrize("name", ["SGD", "Momentum", "Adam", "AdamW"])
def test_small_updates_add_up_only_in_a_master_weight(name, device, master_weight):
    with simamp.simulate(device):
        layer = nn.Linear(1, 1, nn.initializer.Constant(1), False)
        settings = {"Momentum": {"momentum": 0.0}, "AdamW": {"weight_decay": 0.0}}.get(name, {})
        optimizer = getattr(paddle.optimizer, name)(1e-4, parameters=layer.parameters(), **settings)
        paddle.amp.decorate(layer, optimizer, "O2", master_weight=master_weight)
        for _ in range(100):
            layer.weight.grad = paddle.ones_like(layer.weight)
            optimizer.step()
    honoured = master_weight is None and (device == "a100" or name == "AdamW")
    assert layer.weight.item() == (0.990234375 if honoured else 1)


@pytest.mark.parametrize(("master_grad", "expected"), [(False, 0), (True, 1)])
def test_a_float16_gradient_norm_above_256_zeroes_the_gradients(master_grad, expected):
    layer = paddle.amp.decorate(
        nn.Linear(1, 1, bias_attr=False), level="O2", master_grad=master_grad
    )
    with paddle.amp.auto_cast(level="O2"):
        layer(paddle.full([1, 1], 512.0)).backward()
    ((_, clipped),) = nn.ClipGradByGlobalNorm(1.0)([(layer.weight, layer.weight.grad)])
    assert clipped.item() == expected


class Scaled:
    def __init__(self, kind=paddle.amp.GradScaler, **options):
        self.weight = paddle.create_parameter(
            [1], "float32", default_initializer=nn.initializer.Constant(0)
        )
        self.optimizer, self.scaler = (
            paddle.optimizer.SGD(1.0, [self.weight]),
            kind(init_loss_scaling=2, **options),
        )

    def backward(self, gradient):
        self.optimizer.clear_grad()
        with paddle.amp.auto_cast():
            loss = self.scaler.scale(self.weight * gradient)
        loss.backward()
        return loss


@pytest.mark.parametrize("kind", [paddle.amp.GradScaler, paddle.amp.AmpScaler])
def test_the_scale_grows_shrinks_and_has_no_floor(kind, capsys):
    run, history = Scaled(kind, incr_every_n_steps=2), []
    for gradient in (1, 1, np.inf, np.nan, np.inf, 1):
        run.scaler.minimize(run.optimizer, run.backward(gradient))
        history.append((run.scaler._scale.item(), run.weight.item()))
    assert history == [(2, -1), (4, -2), (2, -2), (1, -2), (0.5, -2), (0.5, -3)]
    assert (
        "Found inf or nan, current scale is: 4.0, decrease to: 4.0*0.5" in capsys.readouterr().out
    )


def test_unscaling_happens_once_a_step():
    run = Scaled()
    run.backward(3)
    run.scaler.unscale_(run.optimizer)
    with pytest.raises(RuntimeError, match="already been called"):
        run.scaler.unscale_(run.optimizer)
    run.scaler.step(run.optimizer)
    with pytest.raises(RuntimeError, match="already been called"):
        run.scaler.step(run.optimizer)
    assert run.weight.item() == -3


@pytest.mark.parametrize(
    ("device", "expected"),
    [("a100", [1, np.inf, 1]), ("xpu2", [1, np.inf, 2]), ("xpu1", [1, np.nan, 0])],
)
def test_what_unscaling_leaves_after_an_overflow(device, expected):
    with simamp.simulate(device):
        gradients, found = (
            [paddle.to_tensor([x]) for x in (2.0, np.inf, 2.0)],
            paddle.to_tensor([False]),
        )
        paddle._legacy_C_ops.check_finite_and_unscale(
            gradients, paddle.to_tensor([2.0]), gradients, found
        )
    assert found.item()
    np.testing.assert_array_equal([x.item() for x in gradients], expected)


@pytest.mark.parametrize("name", ["Adam", "AdamW"])
def test_both_kernel_sets_update_alike(monkeypatch, name):
    pytest.importorskip("numba")
    edges = np.tile(np.float32([0, -0.0, 1e-42, 1e-20, 3e38, np.inf, np.nan, 0.1]), 40)
    weights = []
    for choice in ("numpy", "numba"):
        monkeypatch.setenv("SIMAMP_KERNELS", choice)
        with simamp.simulate():
            weight = paddle.create_parameter([320], "float32")
            optimizer = getattr(paddle.optimizer, name)(0.01, parameters=[weight])
            for scale in (1.0, -0.3, 7.0):
                weight.grad = paddle.randn([320]) * paddle.to_tensor(edges) * scale
                optimizer.step()
            weights.append(weight.numpy().tobytes())
    assert weights[0] == weights[1]
