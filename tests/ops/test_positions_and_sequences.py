"""What the CPU wheel cannot vouch for: half precision, a card's own ways, and shared memory."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.errors import UnsupportedError
from simamp.paddle import _C_ops


def test_of_values_for_one_position_the_last_stays():
    rows = paddle.scatter(paddle.zeros([2]), paddle.to_tensor([1, 1, 1]), paddle.arange(3.0))
    assert rows.tolist() == [0, 2]


def test_a_half_precision_total_is_rounded_after_each_value_in_order():
    def total(values):
        zero, index = paddle.zeros([1], "float16"), paddle.zeros([3], "int64")
        return _C_ops.index_add(zero, index, paddle.to_tensor(values, "float16"), 0).item()

    assert (total([2048, 1, 1]), total([1, 1, 2048])) == (2048, 2050)


def test_a_write_to_a_diagonal_or_a_window_reaches_the_tensor():
    x = paddle.zeros([2, 3])
    _C_ops.diagonal(x, 1).fill_(1)
    _C_ops.tensor_unfold(x, 1, 1, 3).fill_(2)
    assert x.tolist() == [[2, 1, 0], [2, 0, 1]]


def test_a_card_takes_the_softmax_of_a_transducer_itself():
    def loss(device, prepare):
        with simamp.simulate(device):
            x = prepare(paddle.sin(paddle.arange(24.0)).reshape([1, 3, 2, 4]))
            labels, steps, length = (paddle.to_tensor(v, "int32") for v in ([[2]], [3], [1]))
            return _C_ops.warprnnt(x, labels, steps, length).item()

    on_cpu = loss("cpu", paddle.nn.functional.log_softmax)
    assert loss("a100", lambda x: x) == pytest.approx(on_cpu, rel=1e-6)


def test_margin_cross_entropy_is_a_cross_entropy_of_moved_cosines():
    cosines, labels = np.float32([[0.3, -0.5, 0.8], [0.1, 0.9, -0.2]]), paddle.to_tensor([[0], [1]])
    settings = False, 0, 0, 1, 1.2, 0.3, 0.1, 8.0
    _, loss = _C_ops.margin_cross_entropy(paddle.to_tensor(cosines), labels, *settings)
    own = [0, 1], [0, 1]
    cosines[own] = np.cos(1.2 * np.arccos(cosines[own]) + 0.3) - 0.1
    expected = np.log(np.exp(8 * cosines).sum(1)) - 8 * cosines[own]
    np.testing.assert_allclose(loss.numpy()[:, 0], expected, rtol=1e-5)


def test_a_sparse_embedding_trains_unless_the_optimizer_is_lazy():
    layer = paddle.nn.Embedding(3, 2, sparse=True)
    before = layer.weight.numpy()
    layer(paddle.to_tensor([1])).sum().backward()
    paddle.optimizer.Adam(parameters=layer.parameters()).step()
    assert (layer.weight.numpy() != before).any(1).tolist() == [False, True, False]
    with pytest.raises(UnsupportedError, match="lazy_mode"):
        paddle.optimizer.Adam(parameters=layer.parameters(), lazy_mode=True).step()
