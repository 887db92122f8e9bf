"""Where a run took its seeds and its inputs from, to say why two runs of one script differ."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from simamp.engine.events import Event, InputEvent
from simamp.engine.strands import here
from simamp.golden.values import describe
from simamp.runner.stream import users_lines

_TOLD = {"seed": "It seeds a generator anew in each run", "input": "Its input first differs"}


class Mark(Struct, array_like=True):
    kind: str
    value: str
    #: The lines of the user's code that were running, innermost first.
    lines: list[str]


class Trail:
    """With `pinned_seed`, generators that ask the system for a seed get one derived from it."""

    def __init__(self, pinned_seed: int | None) -> None:
        self._marks: list[Mark] = []
        self._entropy = random.SystemRandom() if pinned_seed is None else random.Random(pinned_seed)

    def __call__(self, event: Event) -> None:
        if isinstance(event, InputEvent) and not here.strand.is_unrecorded:
            self._mark("input", describe(event.value, with_statistics=False).digest)

    def watch_seeding(self) -> None:
        """For the rest of the process."""
        for owner, name, position in (
            (random.Random, "seed", 1),
            (random, "seed", 0),
            (np.random, "seed", 0),
        ):
            setattr(owner, name, self._watched(getattr(owner, name), position))
        # numpy's own way to the system's entropy, for any generator that is given no seed.
        vars(np.random.bit_generator)["randbits"] = self._fresh_seed

    def _watched(self, reseed: Callable[..., None], position: int) -> Callable[..., None]:
        def watched(*arguments: Any, **keywords: Any) -> None:
            seed = next(iter((*arguments[position:], *keywords.values())), None)
            if seed is None:
                return reseed(*arguments[:position], self._fresh_seed(32))
            self._mark("seed", repr(seed))
            return reseed(*arguments, **keywords)

        return watched

    def _fresh_seed(self, bits: int) -> int:
        seed = self._entropy.getrandbits(bits)
        self._mark("seed", str(seed))
        return seed

    def _mark(self, kind: str, value: str) -> None:
        self._marks.append(Mark(kind, value, users_lines()[:3]))

    def save(self, path: Path) -> None:
        path.write_bytes(msgspec.json.encode(self._marks))


def partings(first: Path, second: Path) -> Iterator[str]:
    """The first input that differs between two trails, and the differing seeds just before it."""
    ours, theirs = (msgspec.json.decode(p.read_bytes(), type=list[Mark]) for p in (first, second))
    seeds: dict[str, Mark] = {}
    for mark, other in zip(ours, theirs, strict=False):
        if mark.value == other.value or not mark.lines:
            continue
        if mark.kind == "seed":
            seeds.pop(mark.lines[0], None)
            seeds[mark.lines[0]] = mark
            continue
        for told in (mark, *list(seeds.values())[::-1][:3]):
            yield f"{_TOLD[told.kind]} at {', from '.join(told.lines)}."
        return
    for mark in list(seeds.values())[::-1][:3]:
        yield f"{_TOLD[mark.kind]} at {', from '.join(mark.lines)}."
