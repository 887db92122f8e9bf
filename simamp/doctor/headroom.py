"""How many binades, or factors of two, each layer's half-precision results are from the limits."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from simamp.arithmetic.formats import HALVES, LIMITS, Array, quietly
from simamp.arithmetic.rounding import widen
from simamp.compare.measures import is_finite
from simamp.doctor.marks import floats_in
from simamp.engine.events import OpEvent
from simamp.engine.op import Gradient, Op, forward_op
from simamp.engine.tape import Accumulate
from simamp.ops.creation import Cast

#: A mask holds -inf, or the format's least value, give or take the scores that are added to it.
_MASK_FROM = -0.99


class Room(Struct):
    """The least over a layer's results. None if it has no such result, and -1 past the limit."""

    #: From the largest value of the forward pass, up to overflow.
    values_up: int | None = None
    #: From the largest gradient, still scaled, up to overflow.
    gradients_up: int | None = None
    #: From the median of the smallest gradient tensor, down to zero.
    gradients_down: int | None = None

    def __and__(self, other: "Room") -> "Room":
        return Room(*map(_least, self.counts, other.counts))

    @property
    def counts(self) -> tuple[int | None, int | None, int | None]:
        return self.values_up, self.gradients_up, self.gradients_down

    @property
    def least(self) -> int | None:
        return _least(*self.counts)


class Headroom(Struct):
    #: By layer, in the order of the forward pass, and then by step.
    rooms: dict[str, dict[int, Room]] = {}

    @quietly
    def hear(self, event: OpEvent) -> None:
        _, step, phase, layer = event.key
        op = forward_op(event.op)
        if phase not in ("forward", "backward") or (op.moves_data and not isinstance(op, Cast)):
            return
        if phase == "backward" and _is_recomputed(event):
            return
        for y in floats_in(event.outputs):
            if y.dtype not in HALVES:
                continue
            room = _of_gradient(y) if phase == "backward" else _of_values(event, y)
            # An infinity counts against the layer that made it, and not those that it passes.
            if room and (room.least != -1 or all(map(is_finite, floats_in(event.inputs)))):
                self.add(layer, step, room)

    def add(self, layer: str, step: int, room: Room) -> None:
        steps = self.rooms.setdefault(layer, {})
        steps[step] = steps.get(step, Room()) & room

    def by_layer(self, skipped: Iterable[int]) -> dict[str, Room]:
        """Over all steps, tightest first. A scale that is settling says little of gradients."""
        skipped, table = set(skipped), {}
        for layer, steps in self.rooms.items():
            table[layer] = Room()
            for step, room in steps.items():
                counts = step not in skipped or skipped >= steps.keys()
                table[layer] &= room if counts else Room(room.values_up)
        return dict(sorted(table.items(), key=lambda item: item[1].least or 0))


def _is_recomputed(event: OpEvent) -> bool:
    """An op that has a `reverse`, such as a scaling, may be serving as a gradient."""
    may_reverse = type(event.op).reverse is not Op.reverse
    return not (may_reverse or isinstance(event.op, Gradient | Accumulate | Cast))


def _of_values(event: OpEvent, y: Array) -> Room | None:
    largest, values = LIMITS[y.dtype][0], widen(y).ravel()
    if not event.op.multiplications(y, *event.inputs):
        values = values[~(values < _MASK_FROM * largest)]
    peak = float(np.abs(values).max(initial=0))
    return Room(_binades_up(peak, largest)) if peak else None


def _of_gradient(y: Array) -> Room | None:
    (largest, smallest), values = LIMITS[y.dtype], widen(y).ravel()
    if not (sizes := np.abs(values[values != 0])).size:
        return None
    if (up := _binades_up(float(sizes.max()), largest)) < 0:
        return Room(gradients_up=up)
    median = float(np.partition(sizes, sizes.size // 2)[sizes.size // 2])
    return Room(None, up, _binades(median / smallest))


def _binades_up(peak: float, largest: float) -> int:
    return _binades(largest / peak) if math.isfinite(peak) else -1


def _binades(ratio: float) -> int:
    return math.frexp(ratio)[1] - 1


def _least(*counts: int | None) -> int | None:
    return min((count for count in counts if count is not None), default=None)
