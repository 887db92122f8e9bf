"""A whole run in columns, at about 100 bytes an event."""

import sys
from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.golden.align import Keys
from simamp.golden.format import Line
from simamp.golden.outcome import Outcome
from simamp.golden.values import count_nonfinite

CAST = "cast"


class Traits(NamedTuple):
    """All about an event but its place and its values. Few are distinct, so events share them."""

    phase: str
    subject: str
    is_op: bool
    dtype: str
    types: tuple[str, ...]
    reason: str
    fell_back: bool


class Run:
    def __init__(self, lines: Iterable[Line]) -> None:
        self.outcome = Outcome()
        self.traits: list[Traits] = []
        self.layers: list[str] = []
        self.steps: list[int] = []
        #: A hash of each event's digests.
        self.values = array("q")
        #: How many of an event's values are not finite, if any.
        self.nonfinite: dict[int, int] = {}
        self._keys = array("q")
        self._shared: dict[Traits, Traits] = {}
        for line in lines:
            self._add(line)
        self.outcome.finish()

    @property
    def keys(self) -> Keys:
        return Keys(*np.frombuffer(self._keys, np.int64).reshape(-1, len(Keys._fields)).T)

    @property
    def all_but_casts(self) -> Array:
        return np.array([traits.subject != CAST for traits in self.traits], bool)

    def _add(self, line: Line) -> None:
        self.outcome.add(line)
        types = tuple([x.type if x else "" for x in line.out])
        traits = Traits(
            line.phase, line.subject, bool(line.op), line.dtype, types, line.reason, line.fell_back
        )
        if nonfinite := sum(map(count_nonfinite, line.out)):
            self.nonfinite[len(self.traits)] = nonfinite
        self.traits.append(self._shared.setdefault(traits, traits))
        self.layers.append(sys.intern(line.layer))
        self.steps.append(line.step)
        values = hash((str(line.loss_scale), *[x and x.digest for x in line.out]))
        self.values.append(values)

        role = hash((line.origin, line.step, line.phase, traits.subject, line.warning))
        shapes = [x.shape for x in line.out if x]
        named, shaped, bare = hash((role, line.layer)), hash((role, *shapes)), role
        if line.op == CAST:
            # Casts come and go with the policy, so one stands only for its like.
            role = hash((role, line.dtype, *[x.dtype for x in line.out if x]))
            named, shaped = hash((role, line.layer, types)), hash((role, types))
            bare = hash((role, line.layer))
        self._keys.extend((hash((named, values)), hash((role, values)), named, shaped, bare))
