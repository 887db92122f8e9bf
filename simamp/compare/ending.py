"""Where a training ends, how far that is from another's end, and whether rounding explains it."""

from collections.abc import Iterable

import ml_dtypes
import numpy as np

from simamp.arithmetic.formats import FLOAT32, FLOATS, HALVES, Array, DType
from simamp.compare.exact import wide
from simamp.compare.measures import relative_error
from simamp.compare.report import Distance, Drift, Report
from simamp.compare.sides import Piece
from simamp.engine.events import Key, OpEvent
from simamp.ops.optimizers import Skippable, Update

#: With AMP off, a card may still multiply in TF32 or in integers.
FLOAT32_RUN = {
    "amp.enable": False,
    "paddle.conv.float32": "float32",
    "paddle.matmul.float32": "float32",
}
#: Rounding takes one side at most this many times as far from float32 as it takes the other.
_SPREAD = 4
#: A side within this many of its dtype's last places is as near as rounding allows.
_LAST_PLACES = 4
#: A fault could hide in a distance this large.
_NOISY = 0.1


class Ending:
    """Listens to a run, and keeps its losses and its last update."""

    def __init__(self) -> None:
        self.losses: dict[int, float] = {}
        self.halves: set[DType] = set()
        self.update_step: int | None = None
        #: Gradients and new weights. An update's key has the weight's name for its layer.
        self._updates: dict[Key, list[tuple[Array, Array]]] = {}
        self._candidate: tuple[int, Array] | None = None

    def hear(self, step: int, event: OpEvent) -> None:
        op, result = event.op, next(iter(event.outputs), None)
        if result is None:
            return
        if event.dtype in HALVES:
            self.halves.add(event.dtype)
        if isinstance(op, Update | Skippable):
            self._hear_update(step, event, result)
        elif event.key.phase == "backward" and self._candidate and self._candidate[0] == step:
            self.losses.setdefault(step, wide(self._candidate[1]).item())
        elif event.key.phase == "forward" and op.differentiable != 0 and _is_number(result):
            # The loss is taken to be the last differentiable number made before backward began.
            self._candidate = step, result

    def _hear_update(self, step: int, event: OpEvent, weight: Array) -> None:
        if step != self.update_step:
            self.update_step, self._updates = step, {}
        if (gradient := event.inputs[2]) is not None:
            self._updates.setdefault(event.key, []).append((gradient, weight))

    @property
    def arrays(self) -> dict[str, list[Array]]:
        updates = [update for _, each in sorted(self._updates.items()) for update in each]
        return {
            "loss": [np.array(loss) for loss in list(self.losses.values())[-1:]],
            "gradients": [gradient for gradient, _ in updates],
            "weights": [weight for _, weight in updates],
        }

    @property
    def last_place(self) -> float:
        """Of the coarsest dtype that it computed in."""
        limits = map(ml_dtypes.finfo, (*self.halves, FLOAT32))
        return max(float(limit.eps) for limit in limits)


def _is_number(x: Array) -> bool:
    return x.size == 1 and x.dtype in FLOATS


def ending_of(pieces: Iterable[Piece]) -> Ending:
    ending = Ending()
    for piece in pieces:
        for event, _ in piece.events:
            if isinstance(event, OpEvent):
                ending.hear(event.key.step, event)
    return ending


def _distances(first: Ending, second: Ending) -> dict[str, float]:
    ours, theirs = first.arrays, second.arrays
    if first.update_step != second.update_step:
        del ours["gradients"]  # They are those of different batches.
    return {
        name: relative_error(zip(arrays, theirs[name], strict=True))
        for name, arrays in ours.items()
        if arrays and [x.shape for x in arrays] == [x.shape for x in theirs[name]]
    }


def drift_between(first: Ending, second: Ending) -> Drift | None:
    """None unless the script trains."""
    if first.update_step is None and second.update_step is None:
        return None
    distances = {name: Distance(gap) for name, gap in _distances(first, second).items()}
    return Drift(distances) if distances else None


def judge(report: Report, endings: tuple[Ending, Ending], yardstick: Ending) -> None:
    """Fill in each side's distance from float32, and the verdict."""
    drift = report.drift
    assert drift is not None
    if yardstick.halves:
        drift.reason = "There is no yardstick, since the script uses half precision without AMP."
        return
    ours, theirs = (_distances(ending, yardstick) for ending in endings)
    for name in drift.distances.keys() & ours.keys() & theirs.keys():
        drift.distances[name].from_float32 = ours[name], theirs[name]
    # A loss is one number, which may lie near float32's by luck.
    measured = {
        name: distance.from_float32
        for name, distance in drift.distances.items()
        if name != "loss" and distance.from_float32
    }
    if measured:
        drift.is_rounding, drift.reason = verdict(
            measured,
            names=[side.name for side in report.sides],
            last_places=[ending.last_place for ending in endings],
            most_added=max((max(row.added) for row in report.largest_added), default=0.0),
        )


def verdict(
    from_float32: dict[str, tuple[float, float]],
    names: list[str],
    last_places: list[float],
    most_added: float,
) -> tuple[bool | None, str]:
    """Whether the gap is ordinary rounding, if that can be told, and why."""
    slight = _LAST_PLACES * max(last_places)
    notable = {name: pair for name, pair in from_float32.items() if max(pair) > slight}
    if not notable:
        return True, f"Both sides are within {_LAST_PLACES} last places of float32's result."
    if last_places[0] != last_places[1]:
        coarser = names[last_places[1] > last_places[0]]
        return None, f"{coarser} computes in a coarser dtype, so neither is a measure of the other."
    for name, (ours, theirs) in notable.items():
        far, near = names if ours > theirs else names[::-1]
        if not min(ours, theirs):
            return None, f"{near} is itself the float32 run, so it is no measure of rounding."
        if (ratio := max(ours, theirs) / min(ours, theirs)) > _SPREAD:
            return False, f"{far}'s {name} are {ratio:.3g} times as far from float32 as {near}'s."
    alike = f"Neither side is more than {_SPREAD} times as far from float32 as the other"
    if max(map(min, notable.values())) <= _NOISY:
        return True, f"{alike}."
    if most_added <= slight:
        return True, f"{alike}, and no op adds more than {most_added:.2g}: the model amplifies it."
    return None, f"{alike}, but both are far from it, and one op adds {most_added:.2g}."
