"""Every sample in a program with a dynamic batch, and what a dynamic dimension lets ops do."""

import itertools

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.ops.indexing import Slice
from simamp.ops.subscripts import selected
from tests.ops.dynamic import NEEDS_THE_BATCH_SIZE, built, doubled
from tests.ops.samples import samples_for

F = paddle.nn.functional


@pytest.fixture
def data():
    paddle.enable_static()
    names = (f"x{index}" for index in itertools.count())
    return lambda *shape: paddle.static.data(next(names), shape)


def fetch(results, *arrays):
    feed = {f"x{index}": x for index, x in enumerate(arrays)}
    return paddle.static.Executor().run(feed=feed, fetch_list=results)


@pytest.mark.parametrize("sample", samples_for("static"))
def test_a_sample_runs_at_two_batch_sizes(sample):
    if sample.name in NEEDS_THE_BATCH_SIZE:
        paddle.enable_static()
        error, message = NEEDS_THE_BATCH_SIZE[sample.name]
        with pytest.raises(error, match=message):
            built(paddle, sample)
        return
    for arrays in (sample.arrays(), doubled(sample)):
        with simamp.simulate("a100"):
            try:
                eager = sample.results(paddle, *map(paddle.to_tensor, arrays))
            except ValueError:  # Its constants fix the batch size.
                assert arrays[0].shape != sample.shapes[0]
                break
        with simamp.simulate("a100"):
            paddle.enable_static()
            results = built(paddle, sample)
            fetched = fetch(results, *arrays)
        for symbol, actual, expected in zip(results, fetched, eager, strict=True):
            assert symbol.dtype == expected.dtype
            assert all(n in (-1, m) for n, m in zip(symbol.shape, actual.shape, strict=True))
            # A program takes the mean of a cross entropy with another kernel.
            np.testing.assert_allclose(actual, expected.numpy(), rtol=3e-7)


@pytest.mark.parametrize("size", [1, 7, 5000, 5040, 10080])
def test_no_size_is_special(data, size):
    x, fixed = data(-1, 2), data(size, 2)
    assert (x + fixed).shape == [-1 if size == 1 else size, 2]
    assert paddle.concat([x, fixed], 1).shape == [size, 4]
    assert paddle.stack([x, fixed]).shape == [2, size, 2]
    assert paddle.matmul(x, fixed, transpose_x=True).shape == [2, 2]
    assert paddle.concat([x, fixed]).shape == x[: size + 1].shape == x[size:].shape == [-1, 2]
    assert x.reshape([-1, size]).shape == [-1, size]
    assert x[3 * size].shape == [2]
    assert paddle.topk(x, 3 * size, 0)[0].shape == [3 * size, 2]


@pytest.mark.parametrize("parts", [11, 13])
def test_a_dynamic_dimension_splits_into_any_number(data, parts):
    pieces = paddle.split(data(-1, 2), parts)
    assert [piece.shape for piece in pieces] == [[-1, 2]] * parts
    assert fetch(pieces, np.ones((3 * parts, 2), "float32"))[0].shape == (3, 2)
    with pytest.raises(ValueError, match="equal parts"):
        fetch(pieces, np.ones((parts + 1, 2), "float32"))


def test_dynamic_dimensions_cancel(data):
    x = data(-1, -1, 6)
    assert x.reshape([0, 0, 2, -1]).shape == [-1, -1, 2, 3]
    assert paddle.concat([x, x[1:]]).reshape([0, 0, -1]).shape == [-1, -1, 6]
    assert x.flatten(1).shape == [-1, -1]


def test_fixed_sizes_are_still_checked(data):
    with pytest.raises(ValueError, match=r"\[-1, 4\] and \[-1, 5\]"):
        data(-1, 4) + data(-1, 5)
    with pytest.raises(ValueError, match="one shape"):
        paddle.stack([data(-1, 4), data(-1, 5)])
    with pytest.raises(ValueError, match="window is larger"):
        F.max_pool2d(data(1, 1, -1, 2), 5, stride=1)


def test_images_of_any_size(data):
    x, image = data(-1, 3, -1, -1), np.ones((2, 3, 10, 13), "float32")
    y = F.max_pool2d(F.conv2d(x, paddle.ones([4, 3, 3, 3]), stride=2, padding="SAME"), 2)
    results = [F.interpolate(y, scale_factor=1.5), F.adaptive_avg_pool2d(y, 2)]
    assert [y.shape for y in results] == [[-1, 4, -1, -1], [-1, 4, 2, 2]]
    assert [y.shape for y in fetch(results, image)] == [(2, 4, 3, 4), (2, 4, 2, 2)]


def test_causal_attention_at_any_length(data):
    array = np.linspace(0, 1, 40, dtype="float32").reshape(1, 5, 2, 4)
    with simamp.simulate("a100"):
        expected = F.scaled_dot_product_attention(*[paddle.to_tensor(array)] * 3, is_causal=True)
    result = F.scaled_dot_product_attention(*[data(1, -1, 2, 4)] * 3, is_causal=True)
    np.testing.assert_array_equal(fetch(result, array)[0], expected.numpy())


def test_python_gets_no_number_for_a_dynamic_size(data):
    x = data(-1, 2)
    for needs_a_number in (len, list):
        with pytest.raises(TypeError, match="dynamic dimension is not known"):
            needs_a_number(x)
    assert fetch(x.size, np.ones((7, 2), "float32")) == [14]
    assert (len(data(3, -1)), data(3, 2).size) == (3, 6)


def test_a_slice_with_fixed_ends_is_taken_to_be_full_where_a_number_is_needed(data):
    head = data(-1, -1, 8)[:, :4]
    assert head.shape == [-1, -1, 8]
    assert len(paddle.unbind(head, 1)) == 4
    paddle.static.nn.fc(head, 3)
    assert paddle.static.default_main_program().all_parameters()[0].shape == [32, 3]


class First(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context, x):
        return x * 2, x * 3

    @staticmethod
    def backward(context, used, unused):
        return used * 2 + unused * 3


def test_gradients_have_the_size_of_the_batch(data):
    x, like = data(-1, 1), data(-1, 3)
    x.stop_gradient = False
    gradients = paddle.static.gradients(paddle.expand_as(First.apply(x)[0], like), x)
    (found,) = fetch(gradients, np.ones((5, 1), "float32"), np.ones((5, 3), "float32"))
    assert found.tolist() == [[6]] * 5


def test_subscripts_follow_numpy():
    items = [1, -4, slice(1, None, 2), None, (2, 1), (3,)]
    array = np.zeros((3, 4, 5, 6))
    for *chosen, place in itertools.product(items, items, items, range(4)):
        chosen.insert(place, ...)
        key = tuple(np.zeros(x, int) if isinstance(x, tuple) else x for x in chosen)
        try:
            expected = array[key].shape
        except IndexError:
            with pytest.raises(IndexError):
                selected(Slice(()), array.shape, chosen)
        else:
            assert selected(Slice(()), array.shape, chosen) == expected


def test_a_size_that_depends_on_values_is_dynamic(data):
    x = data(2, 3)
    results = [paddle.nonzero(x), paddle.unique(x), x[x > 1].reshape([-1, 1]) * x[0]]
    assert [y.shape for y in results] == [[-1, 2], [-1], [-1, 3]]
    array = np.array([[0, 2, 2], [1, 0, 5]], "float32")
    assert [y.shape for y in fetch(results, array)] == [(4, 2), (4,), (3, 3)]
