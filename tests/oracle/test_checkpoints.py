"""Files that real Paddle opens or writes."""

import io
import pickle

import numpy as np
import pytest

from simamp import paddle
from tests.paddle.checkpoint_samples import VALUES

pytestmark = pytest.mark.filterwarnings("ignore")


def shown(p, x):
    if isinstance(x, p.Tensor):
        return "tensor", str(x.dtype), x.numpy().tolist(), x.stop_gradient
    if type(x) in (list, tuple, dict):
        return type(x), [shown(p, item) for item in (x.items() if type(x) is dict else x)]
    return repr(x)


def assert_both_load(real, data, **options):
    ours, theirs = (shown(p, p.load(io.BytesIO(data), **options)) for p in (paddle, real))
    assert ours == theirs


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data(real, protocol):
    w = np.float32([1, 2, 3, 4])
    for content in [
        {"w": w, "other": w, "rest": VALUES, "StructuredToParameterName@@": {"w": "w_0"}},
        {"w": 1, "StructuredToParameterName@@": {"w": "w_0"}},
        [w, (w, {"w": w})],
        [("name", w), w],
        {
            "w@@.0": w,
            "w@@.1": w[:2],
            "UnpackBigParamInfor@@": {"w": {"OriginShape": (2, 3), "slices": ["w@@.0", "w@@.1"]}},
        },
        [real.ones([2], "bfloat16"), real.nn.Linear(2, 2).weight],
    ]:
        for options in ({}, {"return_numpy": True}, {"keep_name_table": True}):
            assert_both_load(real, pickle.dumps(content, protocol), **options)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "int64", "bool", "uint8"])
@pytest.mark.parametrize("shape", [[], [2, 130]])
def test_the_binary_format_is_the_same_bytes(real, tmp_path, dtype, shape):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for p, path in ((paddle, ours), (real, theirs)):
        p.save(p.ones(shape, dtype), str(path), use_binary_format=True)
    assert ours.read_bytes() == theirs.read_bytes()
    assert shown(paddle, paddle.load(str(theirs))) == shown(real, real.ones(shape, dtype))


def test_dense_tensors_cross_both_ways(real):
    for p in (paddle, real):
        x = p.ones([2])  # Paddle's DenseTensor does not keep it alive.
        p.save([x.get_tensor()], buffer := io.BytesIO())
        assert_both_load(real, buffer.getvalue())


def test_pickled_tensors(real):
    def pickled(p):
        x = p.to_tensor([1.0, 2, 3, 4], stop_gradient=False)
        (x * x).sum().backward()
        copies = pickle.loads(pickle.dumps([x, x * 2, x.detach().reshape([2, 2]).T]))
        return [(shown(p, y), y.is_leaf, y.grad) for y in copies]

    assert pickled(paddle) == pickled(real)


def test_a_distributed_checkpoint_loads_whoever_wrote_it(real, tmp_path):
    values = np.float32([[1, 2, 3], [4, 5, 6]])
    for name, p in (("ours", paddle), ("theirs", real)):
        p.distributed.save_state_dict({"w": p.to_tensor(values)}, str(tmp_path / name))
        state = {"w": paddle.zeros([2, 3])}
        paddle.distributed.load_state_dict(state, str(tmp_path / name))
        assert state["w"].tolist() == values.tolist()
