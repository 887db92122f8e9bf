"""The hub's matching, with the calls of real rings and no process."""

from itertools import permutations

import numpy as np
import pytest

from simamp import paddle
from simamp.engine.machine import current_machine
from simamp.framework.collectives import Ring, computed
from simamp.ops.collectives import AllReduce
from simamp.runner.hub import Hub

ALL, LEFT, RIGHT, OUTER = Ring(0, (0, 1, 2)), Ring(10, (0, 1)), Ring(11, (1, 2)), Ring(12, (0, 2))
WAIT, END = "wait for the last call", "end"


def ones(*shape, dtype="float32"):
    return paddle.ones(shape, dtype)


def calls_of(rank, *steps):
    """What a rank sends to the hub."""
    machine, sent = current_machine(), []

    class Link:
        post = staticmethod(sent.append)

    machine.link, machine.key = Link(), machine.key._replace(rank=rank)
    for step in steps:
        step() if callable(step) else sent.append(step)
    return sent


def play(*programs, order):
    """Run each rank as far as it can go, in turns. Gives the hub and what each rank received."""
    hub, received = Hub(len(programs)), [[] for _ in programs]
    left, posted = [calls_of(rank, *steps) for rank, steps in enumerate(programs)], [0, 0, 0]
    for rank in order * 10:
        while left[rank] and rank not in hub.waiting():
            if (message := left[rank].pop(0)) is WAIT:
                hub.wait(rank, posted[rank] - 1)
            elif message is END:
                hub.end(rank)
            else:
                hub.post(rank, message)
                posted[rank] += 1
            for receiver, parcels in hub.deliveries():
                received[receiver].append({sender: x.size for sender, x in parcels.items()})
    return hub, received


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: ALL.all_reduce(ones(2), "sum"), [{1: 2, 2: 2}, {0: 2, 2: 2}, {0: 2, 1: 2}]),
        (lambda: ALL.reduce(ones(2), 1, "sum"), [{}, {0: 2, 2: 2}, {}]),
        (lambda: ALL.broadcast(ones(2), 1), [{1: 2}, {}, {1: 2}]),
        (lambda: ALL.scatter(ones(2), [ones(6)], 0), [{}, {0: 2}, {0: 2}]),
        (
            lambda: ALL.reduce_scatter(ones(2), [ones(6)], "sum"),
            [{1: 2, 2: 2}, {0: 2, 2: 2}, {0: 2, 1: 2}],
        ),
    ],
)
def test_a_rank_is_sent_only_what_it_needs(call, expected):
    hub, received = play(*[[call, WAIT, END]] * 3, order=(2, 0, 1))
    assert (hub.problem(), received) == (None, [[parcels] for parcels in expected])


def send(peer, size=2):
    return lambda: ALL.send(ones(size), peer)


def recv(peer, size=2):
    return lambda: ALL.recv(ones(size), peer)


def test_sends_pair_up_in_order_and_outlive_their_rank():
    first = [send(1, 3), send(1, 4), END]
    for order in permutations(range(3)):
        hub, received = play(first, [recv(0, 3), WAIT, recv(0, 4), WAIT, END], [END], order=order)
        assert (hub.problem(), received[1]) == (None, [{0: 3}, {0: 4}])


def exchange(sent, expected):
    return lambda: LEFT.all_to_all([], [np.ones(n) for n in sent], expected)


@pytest.mark.parametrize(
    ("programs", "problem"),
    [
        (
            [[send(1), WAIT], [send(0), WAIT], [END]],
            "deadlock: rank 0 called send(dst=1) of float32[2], and waits for rank 1; "
            "rank 1 called send(dst=0) of float32[2], and waits for rank 0.",
        ),
        (
            [[LEFT.barrier, WAIT], [RIGHT.barrier, WAIT], [OUTER.barrier, WAIT]],
            "in group 10 [0, 1], and waits for rank 1; rank 1 called barrier in group 11 [1, 2], "
            "and waits for rank 2; rank 2 called barrier in group 12 [0, 2], and waits for rank 0.",
        ),
        (
            [[send(1), END], [END], [END]],
            "rank 0 called send(dst=1) of float32[2], but rank 1 ended.",
        ),
        (
            [[send(1, 2), WAIT], [recv(0, 3), WAIT], [END]],
            "send(dst=1) of float32[2], but rank 1 called recv(src=0) of float32[3].",
        ),
        (
            [[END], *[[lambda root=root: RIGHT.broadcast(ones(1), root), WAIT] for root in (0, 1)]],
            "broadcast(src=1) of float32[1] in group 11 [1, 2], but rank 2 called broadcast(src=2)",
        ),
        (
            [
                [lambda dtype=dtype: ALL.all_reduce(ones(1, dtype=dtype), "sum"), WAIT]
                for dtype in ("float32", "float16", "float32")
            ],
            "but rank 1 called all_reduce(sum) of float16[1], but rank 2 called",
        ),
        (
            [[exchange([1, 2], [1, 1]), WAIT], [exchange([1, 1], [3, 1]), WAIT], [END]],
            "but rank 1 called all_to_all of float64, sending [1, 1] and receiving [3, 1] elements",
        ),
    ],
)
def test_a_problem_is_told_alike_whoever_runs_first(programs, problem):
    hubs = [play(*programs, order=order)[0] for order in permutations(range(3))]
    assert all(hub.is_still for hub in hubs)
    (told,) = {hub.problem() for hub in hubs}
    assert problem in told


def test_waiting_for_a_rank_that_still_runs_is_no_deadlock():
    hub, _ = play([LEFT.barrier, WAIT], [RIGHT.barrier, WAIT], [], order=(0, 1, 2))
    assert (hub.problem(), hub.is_still) == (None, False)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: ALL.broadcast(ones(1), 3),
        lambda: ALL.all_gather([ones(5)], ones(2)),
        lambda: ALL.reduce_scatter(ones(2), [ones(6, dtype="float16")], "sum"),
        lambda: paddle._C_ops.all_reduce(ones(1), 10, 0),
    ],
)
def test_a_call_that_cannot_be_right_is_not_sent(misuse):
    with pytest.raises(ValueError, match="rank"):
        calls_of(0, misuse)


def test_an_average_of_integers_divides_their_sum():
    parts = [np.array([7, 2**60 + 1, more, -more]) for more in (1, 2, 2)]
    assert computed(AllReduce("avg"), ones(1), parts).tolist() == [7, 2**60 + 1, 1, -1]
