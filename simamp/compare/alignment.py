"""Lining up the ops of one step of two runs, although one fuses Linear or casts more."""

from bisect import bisect_right
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import accumulate
from operator import attrgetter, eq
from typing import NamedTuple

from simamp.arithmetic.formats import Array
from simamp.compare.report import Spot
from simamp.engine.events import Key, OpEvent
from simamp.engine.op import Gradient, Op, forward_op
from simamp.ops.creation import Cast
from simamp.ops.products import Matmul


class Call(NamedTuple):
    """An op of one run, or two that stand for the other run's fused op."""

    events: tuple[OpEvent, ...]
    source: str
    position: int
    #: If its results hold an inf or a NaN, the op that last made one from finite inputs.
    origin: Spot | None = None

    @property
    def event(self) -> OpEvent:
        """The one whose results are compared."""
        return self.events[-1]

    @property
    def label(self) -> str:
        return " + ".join(event.op.label for event in self.events)

    @property
    def spot(self) -> Spot:
        return Spot(self.label, *self.event.key, self.source)

    @property
    def results(self) -> list[Array]:
        return [output for output in self.event.outputs if output is not None]

    @property
    def purpose(self) -> tuple[str, ...]:
        return tuple(label for event in self.events for label in _unfused(event.op))

    @property
    def is_cast(self) -> bool:
        return isinstance(self.event.op, Cast)

    def token(self) -> tuple[object, ...]:
        """Equal for ops that do the same job. Casts must also agree in their dtypes."""
        dtypes = (self.event.dtype, self.results[0].dtype) if self.is_cast else ()
        return self.purpose, self.results[0].shape if self.results else (), *dtypes


def aligned(first: list[Call], second: list[Call]) -> list[tuple[Call, Call]]:
    """Pairs in the first run's order, from ops with the same rank, phase and layer."""
    by_key = [_grouped(first), _grouped(second)]
    pairs = []
    for key, ours in by_key[0].items():
        theirs = by_key[1].get(key, [])
        ours, theirs = _fused_like(ours, theirs), _fused_like(theirs, ours)
        # Apart, so that the many casts of one run cannot pull the other ops out of line.
        for are_casts in (False, True):
            left, right = ([c for c in calls if c.is_cast == are_casts] for calls in (ours, theirs))
            pairs += _matched(left, right)
    return sorted(pairs, key=lambda pair: pair[0].position)


def _matched(left: list[Call], right: list[Call]) -> list[tuple[Call, Call]]:
    ours, theirs = ([call.token() for call in calls] for calls in (left, right))
    if all(map(eq, ours, theirs)):  # The matcher takes quadratic time on a loop's repeated ops.
        return list(zip(left, right, strict=False))
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
    return [(left[i + n], right[j + n]) for i, j, size in blocks for n in range(size)]


def meeting_point(first: list[Call], second: list[Call]) -> tuple[int, int] | None:
    """How many calls of two unfinished runs of a rank can be lined up without those to come.

    It is at a pair that no other pair crosses, well before the end, where pairs are guesses.
    """
    pairs = aligned(first, second)
    pairs = [pair for pair in pairs if not pair[0].is_cast] or pairs
    theirs = [b.position for _, b in pairs]
    latest, in_order = list(accumulate(theirs, max)), sorted(theirs)
    for index in reversed(range(len(pairs) * 3 // 4 + 1) if pairs else ()):
        if latest[index] == in_order[index]:
            position = attrgetter("position")
            return (
                bisect_right(first, pairs[index][0].position, key=position),
                bisect_right(second, latest[index], key=position),
            )
    return None


def is_product(op: Op) -> bool:
    return isinstance(forward_op(op), Matmul)


def _unfused(op: Op) -> list[str]:
    """The labels of the plainest ops that do its work, in the order in which they run."""
    if isinstance(op, Gradient) and op.of.replaces:
        return [f"{kind.name}_grad" for kind in reversed(op.of.replaces)]
    return [kind.name for kind in op.replaces] or [op.label]


def _grouped(calls: list[Call]) -> dict[Key, list[Call]]:
    groups = defaultdict(list)
    for call in calls:
        groups[call.event.key].append(call)
    return groups


def _fused_like(calls: list[Call], others: list[Call]) -> list[Call]:
    fused = {call.purpose for call in others if len(call.events) == 1} - {
        call.purpose for call in calls
    }
    if not fused:
        return calls
    joined: list[Call] = []
    for call in calls:
        last = next((i for i in reversed(range(len(joined))) if not joined[i].is_cast), None)
        if last is not None and joined[last].purpose + call.purpose in fused:
            call = call._replace(events=(*joined.pop(last).events, *call.events))
        joined.append(call)
    return joined
