import collections
import copy
import dataclasses
import io
import pickle

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.paddle import nn
from tests.paddle.checkpoint_samples import VALUES


def loaded(data, **options):
    return paddle.load(io.BytesIO(data), **options)


def saved(x, **options):
    paddle.save(x, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


class Call:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_loads_as_pickle_loads_it(protocol):
    for value in VALUES:
        data = pickle.dumps([value], protocol)
        assert repr(loaded(data, return_numpy=True)) == repr(pickle.loads(data))


@pytest.mark.filterwarnings("ignore::simamp.PaddleMismatchWarning")
def test_all_that_save_writes_loads(lenient):
    x = paddle.ones([2], "bfloat16")
    state = loaded(saved([x, x.shape, x.dtype, collections.deque([x]), VALUES]))
    assert (state[0].dtype, state[1], state[2]) == (paddle.bfloat16, [2], paddle.bfloat16)
    assert (state[3][0].astype("int32").tolist(), repr(state[4])) == (
        [1, 1],
        repr(pickle.loads(pickle.dumps(VALUES))),
    )
    assert loaded(saved([x.get_tensor()]))[0].astype("int32").tolist() == [1, 1]
    text, numbers = loaded(saved([np.array(["cat"]), np.arange(2, dtype=">i4")]))
    assert (type(text), type(numbers), numbers.tolist()) == (np.ndarray, paddle.Tensor, [0, 1])


def test_shared_cyclic_and_deep_containers_keep_their_shape():
    shared = [paddle.ones([1])]
    for _ in range(60):
        shared = [shared, (shared,)]
    ring = ([],)
    ring[0].append(ring)
    state = loaded(saved({"w": paddle.ones([1]), "more": {"shared": shared, "ring": ring}}))["more"]
    assert state["shared"][0] is state["shared"][1][0]
    assert state["ring"][0][0] is state["ring"]
    assert len(loaded(b"]" * 10_000 + b"a" * 9_999 + b".")) == 1


@pytest.mark.parametrize(
    "content",
    [
        {"StructuredToParameterName@@": {"a": "b"}},
        {"StructuredToParameterName@@": 1},
        {"UnpackBigParamInfor@@": {"w": {"slices": ["a", "a"], "OriginShape": 2}}, "a": np.ones(1)},
        Call(list, (range(10**12),)),
        Call(bytearray, (10**12,)),
        Call(np.ndarray, ((1,), "O", b"pointer!")),
        Call(*np.ones(1).__reduce__()[:2], (1, (9,), np.dtype("O"), False, [1])),
        Call(*np.ones(1).__reduce__()[:2], (1, (1,), np.dtype("O"), False, b"pointer!")),
        collections.defaultdict(eval),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(content):
    with pytest.raises(simamp.InputError):
        loaded(pickle.dumps(content))


def test_a_file_cannot_alter_a_class():
    with pytest.raises(simamp.InputError, match="refused"):
        loaded(b"ccollections\nCounter\n(N}Vmarked\nI1\nstb.")
    assert not hasattr(collections.Counter, "marked")


@dataclasses.dataclass(frozen=True)
class Progress:
    step: int
    more: object = None


@dataclasses.dataclass
class Restoring:
    step: int

    def __setstate__(self, state):
        raise AssertionError("it ran")


def test_a_dataclass_is_filled_from_its_fields():
    state = Progress(3, {Progress(1): [np.dtype("int8")]})
    assert loaded(saved(state)) == state


def test_a_dataclass_that_restores_itself_is_refused():
    with pytest.raises(simamp.InputError, match=r"refused.*Restoring"):
        loaded(saved(Restoring(1)))


def test_tensors_pickle_without_their_history():
    layer = nn.Linear(2, 2)
    result = layer(paddle.rand([3, 2]))
    result.sum().backward(retain_graph=True)
    view = paddle.arange(4).astype("bfloat16").reshape([2, 2]).T
    for x in (view, layer.weight, result, result.cpu()):
        for y in (pickle.loads(pickle.dumps(x)), loaded(pickle.dumps(x))):
            assert (y.tolist(), y.dtype, y.stop_gradient) == (x.tolist(), x.dtype, x.stop_gradient)
            assert (y.is_leaf, y.grad) == (True, None)
        assert pickle.loads(pickle.dumps(x)).place == x.place
    assert copy.copy(result).is_leaf


@pytest.mark.filterwarnings("ignore:When training")
def test_a_pickled_layer_trains_on_as_the_original_does():
    def step(model):
        optimizer = paddle.optimizer.SGD(0.1, model.parameters())
        with paddle.amp.auto_cast():
            model(paddle.arange(16.0).reshape([2, 2, 2, 2])).square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        return {name: x.tolist() for name, x in model.state_dict().items()}

    tied = nn.Linear(8, 8)
    encoder = nn.TransformerEncoderLayer(8, 2, 8, dropout=0)
    model = nn.Sequential(nn.Conv2D(2, 2, 1), nn.BatchNorm2D(2), nn.Flatten(), tied, tied)
    step(model)
    assert step(pickle.loads(pickle.dumps(model))) == step(model)
    x = paddle.rand([1, 2, 8])
    assert encoder(x).tolist() == pickle.loads(pickle.dumps(encoder))(x).tolist()
