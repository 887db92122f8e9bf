import json

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.paddle import jit, nn, static
from simamp.paddle.nn import functional as F
from simamp.paddle.static import InputSpec

IMAGES = [InputSpec([None, 2, None, None])]


class Segmenter(nn.Layer):
    """It hands sizes to its ops in each way that models do."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2D(2, 4, 3, 2, 1), nn.BatchNorm2D(4), nn.Dropout(0.5))
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        y = self.body(x) / 3
        n, c, h, w = y.shape
        tokens = self.head(y.reshape([n, c, h * w]).transpose([0, 2, 1]))
        places = paddle.arange(h * w).astype(tokens.dtype).unsqueeze(1)
        return F.interpolate(y, paddle.shape(x)[2:], mode="bilinear"), (tokens + places)[:, : h - 1]


def bits(tensors):
    return [(x.shape, x.dtype, x.numpy().tobytes()) for x in tensors]


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "folder" / "model")


@pytest.mark.filterwarnings("ignore:When training")
@pytest.mark.parametrize("amp", [False, True])
@pytest.mark.parametrize("is_static", [False, True])
def test_a_loaded_layer_gives_the_same_bits_at_any_size(path, is_static, amp):
    model = jit.to_static(Segmenter(), IMAGES) if is_static else Segmenter()
    model(paddle.randn([2, 2, 4, 4]))
    with paddle.amp.auto_cast(amp):
        jit.save(model, path, None if is_static else IMAGES)
    assert all(layer.training for layer in model.sublayers(True))
    model.eval()
    loaded = jit.load(path)
    for shape in ([1, 2, 5, 8], [3, 2, 12, 7]):
        x = paddle.randn(shape)
        with paddle.amp.auto_cast(amp):
            expected = model(x)
        assert bits(loaded(x)) == bits(expected)
    with pytest.raises(ValueError, match=r"should be float32 of shape \[-1, 2, -1, -1\]"):
        loaded(paddle.ones([1, 3, 4, 4]))
    loaded.train()
    with pytest.raises(simamp.UnsupportedError, match="training a layer from"):
        loaded(x)


def test_a_function_is_saved_for_its_last_call_with_its_branches_and_loops(path):
    @jit.to_static
    def function(batch, factor):
        x = static.nn.cond(batch["x"].sum() > 0, lambda: batch["x"] * factor, lambda: -batch["x"])
        return static.nn.while_loop(lambda v: v.sum() < 20, lambda v: v + batch["y"], [x])[0]

    y = paddle.ones([2], "float32")
    function({"y": y, "x": y}, 3)
    jit.save(function, path)
    for x in (y * 2, y * -9.5):
        assert bits([jit.load(path)(x, y)]) == bits([function({"x": x, "y": y}, 3)])


@pytest.mark.parametrize(
    ("function", "what"),
    [
        (lambda x: x if x.sum() > 0 else -x, "needs the values of a tensor"),
        (lambda x: x.exp() if x.shape[1] > 40 else x, "which ops it runs"),
        (lambda x: x * x.shape[1] ** -0.5, "an attribute of scale"),
        (lambda x: x + paddle.to_tensor(float(x.shape[1])), "makes from Python numbers"),
    ],
)
def test_what_a_program_cannot_hold_is_refused(path, function, what):
    with pytest.raises(simamp.UnsupportedError, match=what):
        jit.save(function, path, [InputSpec([1, None])])


def test_inference_models_hold_the_forward_pass(path):
    paddle.enable_static()
    x = static.data("x", [None, 2])
    y = F.dropout(nn.Linear(2, 3)(x))
    paddle.optimizer.SGD().minimize(y.mean())
    executor, batch = static.Executor(), np.ones((4, 2), "float32")
    executor.run(static.default_startup_program())
    static.save_inference_model(path, x, y, executor)
    with static.scope_guard(static.Scope()):
        program, names, results = static.load_inference_model(path, executor)
        (first,), (second,) = (executor.run(program, {"x": batch}, results) for _ in range(2))
    paddle.disable_static()
    assert names == ["x"]
    assert first.all()
    assert first.tobytes() == second.tobytes() == bits([jit.load(path)(paddle.ones([4, 2]))])[0][2]


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".json", lambda data: data[:50], "not JSON"),
        (".json", lambda data: b"[]", "does not name its format"),
        (".json", lambda data: data.replace(b"float32", b"float64", 1), "has changed"),
        (".json", lambda data: json.dumps(json.loads(data) | {"version": 2}).encode(), "version 2"),
        (".pdiparams", lambda data: data[:-1], "model.pdiparams has changed"),
        (".pdiparams", None, "model.pdiparams: cannot read"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, suffix, change, message):
    jit.save(nn.Linear(2, 2), str(tmp_path / "model"), [InputSpec([1, 2])])
    file = tmp_path / f"model{suffix}"
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    with pytest.raises(simamp.InputError, match=message):
        jit.load(str(tmp_path / "model"))
