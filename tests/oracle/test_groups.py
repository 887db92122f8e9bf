"""Calls in groups of some of the ranks, made through Paddle's own Python."""

import json
from pathlib import Path

import pytest

import simamp
from tests.oracle.gloo import run_on_gloo

SCRIPT = Path(__file__).with_name("groups_script.py")
#: Paddle's gloo backend has none of the other calls.
ON_GLOO = [
    "groups", "all_reduce", "reduce", "broadcast", "all_gather", "scatter", "gather", "send",
    "objects",
]  # fmt: skip


def parsed(outputs):
    return [json.loads(output.splitlines()[-1]) for output in outputs]


@pytest.fixture(scope="module")
def ranks(real):
    return parsed(simamp.run_ranks(SCRIPT, 4, device="a100", strict=True))


def test_calls_give_what_they_do_on_gloo(real):
    ours = simamp.run_ranks(SCRIPT, 2, device="cpu", args=ON_GLOO, strict=True)
    assert parsed(ours) == parsed(run_on_gloo(SCRIPT, 2, ON_GLOO))


def test_groups_are_numbered_and_named_as_in_paddle(ranks):
    assert ranks[2]["groups"] == [
        ["rank: 1, nranks: 2, id: 10, ranks: 0, 2; name: _default_pg10", 2, True, 1],
        ["rank: -1, nranks: 2, id: 11, ranks: 1, 3; name: _default_pg11", -1, False, -1],
        ["rank: -1, nranks: 1, id: 12, ranks: 1; name: _default_pg12", -1, False, -1],
        ["rank: 2, nranks: 4, id: 0, ranks: 0, 1, 2, 3; name: _default_pg", 4, True, 2],
    ]


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("reduce", None, [40, 42]),
        ("broadcast", [30, 31], [30, 31]),
        ("scatter", [30, 31], [-30, -31]),
        ("gather", None, [[10, 11], [30, 31]]),
        ("send", [10, 11], [10, 11]),
        ("into_tensor", [[10, 11, 30, 31]] * 2, [[10, 11, 30, 31]] * 2),
        ("reduce_scatter", [[40, 42], [30, 31], [40, 42]], [[-40, -42], [32, 33], [44, 46]]),
        (
            "all_to_all",
            [[[10, 11], [30, 31]], [10, 30]],
            [[[-10, -11], [-30, -31]], [11, 12, 31, 32]],
        ),
        ("deferred", [False, [0, 0], [30, 31]], [False, [0, 0], [10, 11]]),
        ("batch", [0, 1], [20, 21]),
        ("partial", [[30, 31, 0, 0], [30, 31, 12, 13]], [[0, 0, 12, 13], [30, 31, 12, 13]]),
        ("large", [[200, 300], 6], [[200, 300], 6]),
        ("unawaited", [[80, 84], [60, 64]], [[80, 84], [60, 64]]),
        ("data_parallel", [1, 20], [1, 20]),
    ],
)
def test_the_group_of_ranks_1_and_3(ranks, name, first, second):
    assert [ranks[1][name], ranks[3][name]] == [first, second]


def test_sync_batch_norm_is_one_cards_batch_norm_of_the_whole_batch(ranks):
    for planar, channels_last, half in (results["sync_batch_norm"] for results in ranks):
        assert max(planar, channels_last) < 2e-5
        assert half < 4e-3
