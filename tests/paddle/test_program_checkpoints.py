import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.paddle import nn, static

FEED = {"x": np.linspace(-1, 1, 12, dtype="float32").reshape(3, 4)}


def training(width=2, dtype="float16"):
    """A started program under O2, and a function that runs three steps of it."""
    paddle.enable_static()
    model = nn.Sequential(nn.Linear(4, width), nn.BatchNorm1D(width))
    optimizer = paddle.optimizer.AdamW(0.1, parameters=model.parameters())
    model, optimizer = paddle.amp.decorate(model, optimizer, "O2", dtype)
    scaler = paddle.amp.GradScaler(dtype == "float16", 64, incr_every_n_steps=2)
    with paddle.amp.auto_cast(level="O2", dtype=dtype):
        loss = model(static.data("x", [None, 4])).exp().mean()
    scaled = scaler.scale(loss)
    scaler.minimize(optimizer, scaled)
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return static.default_main_program(), lambda: [
        executor.run(feed=FEED, fetch_list=[scaled])[0].item() for _ in range(3)
    ]


def by_state(program, path):
    static.set_program_state(program, static.load_program_state(path + ".pdparams"))


@pytest.mark.parametrize("load", [static.load, by_state])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_resumed_program_goes_on_with_the_same_bits(tmp_path, load, dtype):
    path = str(tmp_path / "new" / "model")
    program, steps = training(dtype=dtype)
    first = steps()
    static.save(program, path)
    expected = steps()
    with simamp.simulate("a100"):
        program, steps = training(dtype=dtype)
        load(program, path)
        assert steps() == expected != first


def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path):
    path = str(tmp_path / "model")
    static.save(training(width=3)[0], path)
    with simamp.simulate("a100"):
        program, _ = training()
        with pytest.raises(AssertionError, match=r"linear_0.w_0.*\[4, 2\].*\[4, 3\]"):
            static.load(program, path)
        (tmp_path / "model.pdopt").unlink()
        with pytest.raises(AssertionError, match="Can not find"):
            static.load(program, path)
        with pytest.raises(FileNotFoundError):
            static.load(program, path + "2")
        with pytest.raises(simamp.UnsupportedError, match="save_vars"):
            static.load(program, str(tmp_path))
        (tmp_path / "model.pdparams").write_bytes(b"\x80\x04")
        with pytest.raises(simamp.InputError, match="no whole checkpoint"):
            static.load(program, path)


def test_saving_needs_the_startup_program_to_have_run(tmp_path):
    paddle.enable_static()
    static.nn.fc(static.data("x", [3, 4]), 2)
    with pytest.raises(RuntimeError, match="startup program"):
        static.save(static.default_main_program(), str(tmp_path / "model"))
    assert not list(tmp_path.iterdir())


def test_variables_say_whether_they_are_parameters():
    assert not hasattr(nn.Linear(1, 1).weight, "is_parameter")
    paddle.enable_static()
    static.nn.fc(static.data("x", [3, 4]), 2)
    found = [x.name for x in static.default_main_program().list_vars() if x.is_parameter]
    assert found == ["fc_0.w_0", "fc_0.b_0"]
