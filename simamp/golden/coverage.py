"""The kinds of work that a recording can cover, beyond the ops of its own Machine."""

from collections.abc import Iterable

#: By the names that a header gives them.
KINDS = {
    "simulate": "ops inside simamp.simulate",
    "mma": "calls of simamp.mma",
    "run_ranks": "calls of simamp.run_ranks",
    "threads": "threads that outlive the program or raise",
    "processes": "work in child processes",
    "exit": "ops in exit handlers",
    "paddle": "work done by real Paddle",
}
EVERYTHING = tuple(KINDS)


def uncovered_by(covers: Iterable[str]) -> set[str]:
    return KINDS.keys() - set(covers)


def described(kinds: Iterable[str]) -> str:
    return ", ".join(text for kind, text in KINDS.items() if kind in set(kinds))
