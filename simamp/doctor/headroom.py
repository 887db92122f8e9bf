"""How many binades, or factors of two, each layer's half-precision results are from the limits."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from simamp.arithmetic.formats import HALVES, LIMITS, Array, quietly
from simamp.arithmetic.operands import all_finite
from simamp.arithmetic.rounding import widen
from simamp.doctor.marks import floats_in, forward_op
from simamp.engine.events import OpEvent
from simamp.ops.creation import Cast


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
        for y in floats_in(event.outputs):
            if y.dtype in HALVES and (room := _room_of(y, is_gradient=phase == "backward")):
                is_inherited = room.least == -1 and not all_finite(
                    *map(widen, floats_in(event.inputs))
                )
                if not is_inherited:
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


def _room_of(y: Array, *, is_gradient: bool) -> Room | None:
    largest, smallest = LIMITS[y.dtype]
    values = widen(y).ravel()
    if not is_gradient:  # Leave out what masks hold.
        values = values[values != -np.inf]
    if not (sizes := np.abs(values[values != 0])).size:
        return None
    peak = float(sizes.max())
    up = _binades(largest / peak) if math.isfinite(peak) else -1
    if not is_gradient:
        return Room(up)
    if up < 0:
        return Room(gradients_up=up)
    median = float(np.partition(sizes, sizes.size // 2)[sizes.size // 2])
    return Room(None, up, _binades(median / smallest))


def _binades(ratio: float) -> int:
    return math.frexp(ratio)[1] - 1


def _least(*counts: int | None) -> int | None:
    return min((count for count in counts if count is not None), default=None)
