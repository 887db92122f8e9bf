import random

import pytest

from simamp.doctor.halving import fewest


def search(count, culprits):
    trials = []
    found = fewest(range(count), lambda some: trials.append(some) or culprits <= set(some))
    return found, trials


@pytest.mark.parametrize("culprit", range(30))
def test_one_culprit_among_thirty_takes_seven_trials(culprit):
    found, trials = search(30, {culprit})
    assert found == (culprit,)
    assert found in trials
    assert len(trials) <= 7


def test_several_culprits_are_all_found_and_nothing_else():
    draw = random.Random(0)
    for _ in range(200):
        culprits = set(draw.sample(range(40), draw.randint(1, 5)))
        assert set(search(40, culprits)[0]) == culprits


@pytest.mark.parametrize("count", [0, 1, 2, 30])
def test_nothing_is_offered_where_nothing_is_enough(count):
    assert search(count, {99})[0] == ()
