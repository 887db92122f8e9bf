"""Which seed a shuffle follows."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.device import find_device
from simamp.testing.snapshots import Snapshot

io, ITEMS = paddle.io, list(range(20))
ORDERS = {
    "loader": lambda: [x.item() for x in io.DataLoader(np.arange(20), shuffle=True)],
    "random": lambda: list(io.RandomSampler(ITEMS)),
    "replacement": lambda: list(io.RandomSampler(ITEMS, replacement=True)),
    "weighted": lambda: list(io.WeightedRandomSampler(ITEMS, 10, replacement=False)),
    "subset": lambda: list(io.SubsetRandomSampler(ITEMS)),
    "split": lambda: io.random_split(ITEMS, [15, 5])[0].indices,
}


@pytest.fixture(autouse=True)
def numpy_never_seeded():
    outer = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    yield
    np.random.set_bit_generator(outer)


def two_epochs(order, seed):
    with simamp.simulate("a100", seed=seed):
        return order(), order()


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_the_machines_seed_alone_repeats_a_shuffle_and_leaves_numpy_alone(order):
    before = np.random.get_state()
    first, second = two_epochs(order, seed=1)
    assert first != second
    assert two_epochs(order, seed=1) == (first, second) != two_epochs(order, seed=2)
    np.testing.assert_equal(np.random.get_state(), before)


def test_numpys_seed_gives_numpys_order():
    np.random.seed(3)
    expected = np.random.RandomState(3)
    with simamp.simulate("a100"):
        assert ORDERS["loader"]() == expected.permutation(20).tolist()
        assert ORDERS["weighted"]() == expected.choice(20, 10, False, np.arange(20) / 190).tolist()


def test_the_plugins_seeding_ends_with_its_test():
    with Snapshot(find_device("a100")).resumed():
        assert ORDERS["random"]() == np.random.RandomState(0).permutation(20).tolist()
    assert two_epochs(ORDERS["random"], seed=1) == two_epochs(ORDERS["random"], seed=1)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.inf], [1, 0], np.ones((2, 2, 2)), "12"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(AssertionError, match="weights"):
        list(io.WeightedRandomSampler(weights, 2, replacement=False))
