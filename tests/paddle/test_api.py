import copy
import io
import os
import pickle
import sys
import types

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.loading.alias import paddle_alias
from simamp.paddle import nn


def test_what_is_lacking_fails_by_name(without_source):
    paddle, nn = without_source, without_source.nn
    with pytest.raises(AttributeError, match=r"simamp lacks paddle.nn.LSTM"):
        _ = nn.LSTM
    with pytest.raises(AttributeError, match=r"simamp lacks paddle.Tensor.lgamma"):
        _ = paddle.ones([1]).lgamma
    with pytest.raises(NotImplementedError, match="simamp lacks the argument `output_spec`"):
        paddle.jit.save(nn.ReLU(), "model", output_spec=[])
    with paddle_alias():
        with pytest.raises(ImportError, match=r"simamp lacks paddle.nn.GRU"):
            from paddle.nn import GRU  # noqa: F401
        with pytest.raises(ModuleNotFoundError, match=r"simamp lacks the module paddle.audio"):
            __import__("paddle.audio")


def test_the_alias_gives_one_module_and_puts_real_paddle_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "paddle", real := types.ModuleType("paddle"))
    with paddle_alias():
        import paddle.amp.auto_cast
        import paddle.distributed.fleet
        import paddle.utils.download
        from paddle.base import core

        assert core is simamp.paddle.base.core
        assert callable(paddle.amp.auto_cast)
    assert sys.modules["paddle"] is real


def test_the_device_stands_for_the_build():
    assert (paddle.get_device(), paddle.device.cuda.get_device_capability()) == ("gpu:0", (8, 0))
    paddle.set_device(" CPU ")
    assert str(paddle.ones([1]).place) == "Place(cpu)"
    with simamp.simulate("xpu2"):
        assert paddle.base.core.get_xpu_device_version(0) == paddle.base.core.XPUVersion.XPU2
        for name, message in (
            ("gpu", "not compiled with CUDA"),
            ("xpu:1", "no xpu:1"),
            ("cpu:0", "must be a string"),
        ):
            with pytest.raises(ValueError, match=message):
                paddle.set_device(name)


def test_bfloat16_travels_as_uint16():
    bits = paddle.to_tensor([1.0], "bfloat16").numpy()
    assert (bits.dtype, bits.item(), paddle.to_tensor(bits).dtype) == (
        np.uint16,
        0x3F80,
        paddle.bfloat16,
    )


def test_layer_hooks_buffers_and_copies():
    layer = nn.Linear(1, 1, nn.initializer.Constant(2))
    layer.register_buffer("kept", paddle.ones([1]))
    layer.scratch = paddle.ones([1])
    layer.register_forward_pre_hook(lambda layer, inputs: inputs[0] + 1)
    layer.register_forward_post_hook(lambda *arguments: 0).remove()
    twin = copy.deepcopy(layer)
    layer.weight.set_value(np.zeros((1, 1), "float32"))
    assert twin(paddle.ones([1, 1])).item() == 4
    assert list(twin.state_dict()) == ["weight", "bias", "kept"]
    assert twin.weight.name != layer.weight.name


def test_the_data_loader_batches_and_shuffles_by_the_seed():
    class Squares(paddle.io.Dataset):
        def __len__(self):
            return 5

        def __getitem__(self, index):
            return np.float32([index * index]), {"index": index}

    def order():
        np.random.seed(3)
        return [
            label["index"].tolist()
            for _, label in paddle.io.DataLoader(
                Squares(), batch_size=2, shuffle=True, num_workers=2
            )
        ]

    assert order() == order() != [[0, 1], [2, 3], [4]]
    assert sorted(index for batch in order() for index in batch) == [0, 1, 2, 3, 4]


def trained(steps, dtype, resume_from=None):
    with simamp.simulate("a100"):
        model = nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.Linear(8, 4))
        schedule = paddle.optimizer.lr.CosineAnnealingDecay(0.01, 10)
        optimizer = paddle.optimizer.AdamW(schedule, parameters=model.parameters())
        paddle.amp.decorate(model, optimizer, "O2", dtype)
        scaler = paddle.amp.GradScaler(dtype == "float16", 64, incr_every_n_steps=2)
        x = paddle.randn([3, 4])
        if resume_from:
            saved = paddle.load(io.BytesIO(resume_from))
            model.set_state_dict(saved["model"])
            optimizer.set_state_dict(saved["optimizer"])
            scaler.load_state_dict(saved["scaler"])
        for _ in range(steps):
            with paddle.amp.auto_cast(level="O2", dtype=dtype):
                loss = nn.functional.mse_loss(model(x), x)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
            schedule.step()
        buffer = io.BytesIO()
        paddle.save(
            {
                "model": model.state_dict(),
                "optimizer": optimizer.state_dict(),
                "scaler": scaler.state_dict(),
            },
            buffer,
        )
        return buffer.getvalue()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_resumed_run_equals_an_unbroken_one(dtype):
    resumed, unbroken = (
        pickle.loads(x) for x in (trained(3, dtype, trained(3, dtype)), trained(6, dtype))
    )
    assert unbroken["optimizer"]["master_weights"]
    np.testing.assert_equal(resumed, unbroken)


@pytest.mark.parametrize(
    "call", [lambda path: (os.mkdir, (path,)), lambda path: (eval, (f"open({path!r}, 'w')", {}))]
)
def test_a_checkpoint_that_names_another_callable_runs_nothing(tmp_path, call):
    class Unwelcome:
        def __reduce__(self):
            return call(str(tmp_path / "made"))

    (tmp_path / "model.pdparams").write_bytes(pickle.dumps({"weight": Unwelcome()}))
    with pytest.raises(simamp.InputError, match=r"model.pdparams: refused"):
        paddle.load(f"{tmp_path}/model.pdparams")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("data", [b"", pickle.dumps(np.ones(9))[:-20], bytes(30)])
def test_a_damaged_checkpoint_is_refused(data):
    with pytest.raises(simamp.InputError):
        paddle.load(io.BytesIO(data))


def test_a_failed_save_leaves_the_old_checkpoint(tmp_path):
    paddle.save({"x": paddle.ones([1])}, f"{tmp_path}/state")
    with pytest.raises(ValueError, match="Layer"):
        paddle.save({"x": nn.ReLU()}, f"{tmp_path}/state")
    assert paddle.load(f"{tmp_path}/state")["x"].item() == 1
    assert os.listdir(tmp_path) == ["state"]


def test_methods_and_layers_take_pytorch_keywords():
    x = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])
    assert x.sum(dim=1).tolist() == [3, 7]
    assert nn.LayerNorm(2, eps=1e-3)(x)[0, 1].item() == pytest.approx(0.5 / 0.251**0.5)
    with pytest.raises(ValueError, match="both `axis` and its alias `dim`"):
        x.sum(axis=0, dim=1)
    with pytest.raises(TypeError, match="dim"):  # Paddle refuses it here too.
        x.max(dim=1)


def test_the_scaler_answers_to_pytorch_names():
    scaler = paddle.cuda.amp.GradScaler(device="cuda", init_scale=8.0, growth_interval=1)
    scaler.set_growth_factor(4.0)
    layer = nn.Linear(2, 2)
    with paddle.device.amp.autocast():
        loss = layer(paddle.ones([1, 2]))
    scaler.scale(loss.sum()).backward()
    scaler.step(paddle.optimizer.SGD(parameters=layer.parameters()))
    scaler.update()
    assert (loss.dtype, scaler.get_scale(), scaler.get_backoff_factor()) == (
        paddle.float16,
        32,
        0.5,
    )
    assert not paddle.amp.GradScaler(enabled=False).is_enabled()


def test_batch_norm_made_for_testing_uses_its_running_statistics():
    layer = nn.BatchNorm(1, is_test=True, epsilon=0.0)
    assert layer(paddle.to_tensor([[2.0], [4.0]])).tolist() == [[2], [4]]


def test_try_import_never_gives_real_paddle():
    assert paddle.utils.try_import("paddle.nn") is paddle.nn
    assert paddle.utils.try_import("numpy") is np
    with pytest.raises(ImportError, match=r"Failed importing paddle\.nothing"):
        paddle.utils.try_import("paddle.nothing")
