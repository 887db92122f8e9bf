"""An override gives the bits that the same change in the script gives."""

import json

import pytest

import simamp
from simamp import paddle
from simamp.device import find_device
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.engine.machine import Machine, running
from tests.support import EXAMPLES, run_simamp, write

nn = paddle.nn


def trained(*overrides, cast=(), decoration=(), scaling=(), edit=None, level="O2"):
    device = with_overrides(find_device("a100"), parse_overrides(overrides))
    with running(Machine(device)):
        model = nn.Sequential(
            nn.Linear(8, 8), nn.Sequential(nn.Linear(8, 8), nn.Tanh()), nn.Linear(8, 2)
        )
        optimizer = paddle.optimizer.AdamW(0.1, parameters=model.parameters())
        paddle.amp.decorate(model, optimizer, level, **dict(decoration))
        scaler = paddle.amp.GradScaler(**{"init_loss_scaling": 64} | dict(scaling))
        if edit:
            edit(model)
        for _ in range(3):
            with paddle.amp.auto_cast(level=level, **dict(cast)):
                loss = model(paddle.randn([4, 8])).astype("float32").square().mean() / 4096
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
        state = [
            *model.parameters(),
            *(x for x in optimizer.state_dict().values() if hasattr(x, "numpy")),
        ]
        return [x.numpy().tobytes() for x in state]


def keep_in_float32(model):
    wrap = paddle.amp.auto_cast(level="OD", custom_black_list=["linear_v2"])
    model[1].forward = wrap(model[1].forward)


BFLOAT16 = {"dtype": "bfloat16"}


@pytest.mark.filterwarnings("ignore:It is not recommended", "ignore:Accumulating")
@pytest.mark.parametrize(
    ("override", "change"),
    [
        ("amp.custom_black_list=[tanh]", {"cast": {"custom_black_list": ["tanh"]}}),
        ("amp.float32_layers=[Sequential.1]", {"edit": keep_in_float32}),
        ("amp.dtype=bfloat16", {"cast": BFLOAT16, "decoration": BFLOAT16}),
        ("amp.master_grad=true", {"decoration": {"master_grad": True}}),
        ("amp.master_weight=false", {"decoration": {"master_weight": False}}),
        ("amp.init_loss_scaling=1", {"scaling": {"init_loss_scaling": 1}}),
        (
            "amp.enable=false",
            {"level": "O1", "cast": {"enable": False}, "scaling": {"enable": False}},
        ),
    ],
)
def test_an_override_equals_the_edit(override, change):
    assert trained(override) == trained(**change) != trained()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("amp.black_list=[exp]", "unknown key amp.black_list.*custom_black_list"),
        ("amp.dtype=float8", "amp.dtype must be one of 'bfloat16', 'float16'"),
        ("amp.custom_black_list=exp", "amp.custom_black_list must be a list"),
        ("amp.init_loss_scaling=0", "amp.init_loss_scaling must be a positive number"),
    ],
)
def test_a_bad_override_is_refused_by_name(override, message):
    with pytest.raises(simamp.InputError, match=message):
        trained(override)


@pytest.mark.slow
@pytest.mark.parametrize("example", ["mlp_o1_float16.py", "static_o2_float16.py"])
def test_a_recording_notes_its_overrides_and_replays_them(tmp_path, example):
    write(tmp_path / "train.py", (EXAMPLES / example).read_text())
    options = "--device", "a100", "--set", "amp.dtype=bfloat16"
    assert not run_simamp("record", "train.py", *options, cwd=tmp_path).returncode
    (golden,) = tmp_path.glob("golden/train/a100+*.jsonl")
    header, _, lines = golden.read_text().partition("\n")
    assert json.loads(header)["overrides"] == {"amp.dtype": "bfloat16"}
    assert '"dtype":"bfloat16"' in lines
    assert '"dtype":"float16"' not in lines
    assert not run_simamp("check", cwd=tmp_path).returncode
