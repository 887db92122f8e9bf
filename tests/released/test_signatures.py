"""Calls that fitted the first release still fit, with no Paddle to borrow from."""

import numpy as np
import pytest

import simamp
from tests.released.signatures import breaks, differences

#: The release had these by accident, and Paddle has something else in their place.
GIVEN_UP = {
    "simamp.paddle._C_ops.bitwise_or takes no name by position",
    "simamp.paddle.nn.initializer.uniform cannot be called",
}


def test_every_released_name_takes_what_it_took(without_source):
    assert set(breaks()) == GIVEN_UP


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (["x", "axis=0", "name=None"], []),
        (["input", "axis=0", ".x=..."], []),
        (["input", "axis=0"], ["takes no keyword x"]),
        (["x", ".axis=0"], ["takes no axis by position"]),
        (["x", "name=None", "axis=0"], ["has moved axis"]),
        (["x", "axis"], ["requires axis"]),
        (["x", "axis=1"], ["has axis=1 for 0"]),
    ],
)
def test_each_kind_of_break_is_seen(now, expected):
    assert list(differences(["x", "axis=0"], now)) == expected


def test_fleet_reduces_a_tensor_and_names_what_it_lacks(without_source):
    fleet = without_source.distributed.fleet
    with simamp.simulate("a100"):
        x = without_source.to_tensor([1.0, 2.0])
        fleet.all_reduce(x)
        assert x.tolist() == [1, 2]
        with pytest.raises(simamp.UnsupportedError, match=r"fleet\.all_reduce"):
            fleet.all_reduce(np.ones(2), mode="sum")


def test_a_hybrid_strategy_needs_the_source(without_source):
    fleet = without_source.distributed.fleet
    with simamp.simulate("a100"):
        strategy = fleet.DistributedStrategy()
        fleet.init(is_collective=True, strategy=strategy)
        assert fleet.get_hybrid_communicate_group().get_data_parallel_world_size() == 1
        strategy.hybrid_configs = {"mp_degree": 2}
        with pytest.raises(simamp.UnsupportedError, match=r"beyond what is built in.*source"):
            fleet.init(is_collective=True, strategy=strategy)
