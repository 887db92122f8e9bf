"""Finding the op that first made an inf or a NaN, and judging whether that one matters.

A half-precision overflow in the forward pass always does. Other infinities are often meant, as in
a mask, so they are followed, and count once they reach a result, a gradient or a weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import HALVES, Array
from simamp.arithmetic.rounding import widen
from simamp.compare.measures import is_finite
from simamp.doctor.causes import UNDEFINED, depends_on_scale, described, is_out_of_range
from simamp.doctor.findings import Finding
from simamp.doctor.marks import Marks, Sources, floats_in
from simamp.engine.events import OpEvent
from simamp.engine.op import Gradient, forward_op
from simamp.ops.creation import Cast, Full, FullLike
from simamp.ops.loss_scaling import CheckFiniteAndUnscale
from simamp.ops.optimizers import Skippable, Update

_MOST_SUSPECTS = 8
#: Only the oldest is reported, and a loop with no optimizer step may make them without end.
_MOST_LOOSE = 1000
#: So many skipped steps in a row, down to a scale of 1, or so many at or below it, are a collapse.
_COLLAPSE = 3


class _Origin(NamedTuple):
    finding: Finding
    #: It made -inf and nothing else, by no product.
    may_be_mask: bool
    serial: int


@dataclass(eq=False)
class _Spoiled:
    """Marks an array that is not all finite."""

    origin: _Origin


class Overflows:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._spoiled, self._origins = Marks[_Spoiled](), 0
        #: Bad results that no later op has taken up, oldest first.
        self._loose: dict[_Spoiled, None] = {}
        #: The first that is known to matter.
        self._proven: Finding | None = None
        #: The cause of the latest skipped step, until a dynamic scale gives a good one.
        self._behind_skip: Finding | None = None
        self.has_dynamic_scale = True
        #: The loss scale at each step, and the steps that were skipped.
        self.scales: dict[int, float] = {}
        self.skipped: list[int] = []

    @property
    def has_failed(self) -> bool:
        return self._proven is not None

    @property
    def may_be_settling(self) -> bool:
        """The last steps were skipped, and the scaler may yet find a scale that works."""
        return self._proven is None and self._behind_skip is not None

    def findings(self) -> list[Finding]:
        """Only the first: all that follows may be its doing."""
        return [finding] if (finding := self._proven or self._behind_skip) else []

    def hear(self, event: OpEvent) -> None:
        if isinstance(event.op, CheckFiniteAndUnscale):
            self._hear_scaler(event)
        elif self._proven is None:
            self._follow(event)

    def end_step(self, step: int) -> None:
        was_skipped = step in self.skipped
        for spoiled in self._loose:
            if not (was_skipped and depends_on_scale(spoiled.origin.finding)):
                self._prove(spoiled.origin.finding)
        self._loose.clear()
        if step in self.scales and not was_skipped and self.has_dynamic_scale:
            self._behind_skip = None

    def _follow(self, event: OpEvent) -> None:
        results, carried = floats_in(event.outputs), self._spoiled.entering(event)
        for spoiled in carried:
            if results and _takes_up(event, spoiled.origin.finding):
                self._loose.pop(spoiled, None)
        if not (bad := [y for y in results if not is_finite(y)]):
            return
        origin = self._blamed(event, bad, carried)
        self._spoiled.put(bad, spoiled := _Spoiled(origin))
        finding, op = origin.finding, forward_op(event.op)
        if not op.moves_data and op.label not in finding.suspects:
            finding.suspects = [*finding.suspects, op.label][:_MOST_SUSPECTS]
        if isinstance(op, Update | Skippable):
            finding.details.append(f"It reaches the weights through {op.label}, undetected.")
            self._prove(finding)
        elif _counts_at_once(event, bad[0], origin):
            self._prove(finding)
        elif bad[0] is results[0] and not _may_be_meant(event, bad[0], finding):
            self._loose[spoiled] = None
            if len(self._loose) > _MOST_LOOSE:
                self._loose.popitem()

    def _blamed(self, event: OpEvent, bad: list[Array], carried: list[_Spoiled]) -> _Origin:
        """The oldest origin of its inputs, unless that is a mask and the op overflows by itself."""
        origins, may_be_mask = [each.origin for each in carried], _may_be_mask(event, bad)
        oldest = min(origins, key=lambda each: (each.may_be_mask, each.serial), default=None)
        if oldest and (may_be_mask or not oldest.may_be_mask):
            return oldest
        finding = described(event, self._sources.line_of(event))
        if oldest and not is_out_of_range(finding):
            return oldest
        self._origins += 1
        return _Origin(finding, may_be_mask, self._origins)

    def _hear_scaler(self, event: OpEvent) -> None:
        step, (scale, *gradients), (found, *unscaled) = event.key.step, event.inputs, event.outputs
        assert scale is not None
        assert found is not None
        self.scales[step] = scale.item()
        is_caught = bool(found.any())
        if is_caught and step not in self.skipped:
            self.skipped.append(step)
        bad = [y for y in floats_in(tuple(unscaled)) if not is_finite(y)]
        if self._proven is not None or not (is_caught or bad):
            return
        origin = self._blamed(event, bad, self._spoiled.among(gradients))
        self._spoiled.put(bad, _Spoiled(origin))
        finding = origin.finding
        if finding.op == event.op.label and bad:
            position = next(index for index, y in enumerate(unscaled) if y is bad[0])
            finding.layer, finding.line = self._sources.of_gradient(gradients[position])
        if not depends_on_scale(finding):
            self._prove(finding)
        elif not is_caught:
            finding.details.append("The scaler tests gradients before it unscales them, not after.")
        elif self._has_collapsed(step):
            finding.details.append("The loss scale has fallen to 1, and steps are still skipped.")
            self._prove(finding)
        else:
            self._behind_skip = finding

    def _has_collapsed(self, step: int) -> bool:
        """Skips need not be in a row, since each of several optimizers takes its own steps."""
        at_bottom = [each for each in self.skipped if self.scales[each] <= 1]
        in_a_row = set(range(step + 1 - _COLLAPSE, step + 1)) <= set(self.skipped)
        return step in at_bottom and (in_a_row or len(at_bottom) >= _COLLAPSE)

    def _prove(self, finding: Finding) -> None:
        self._proven = self._proven or finding


def _takes_up(event: OpEvent, finding: Finding) -> bool:
    """Gradients deal only with their own undefined values, as those of `sqrt(relu(x))` do."""
    is_their_own = finding.phase == "backward" and finding.cause == UNDEFINED
    return is_their_own or not isinstance(event.op, Gradient)


def _counts_at_once(event: OpEvent, y: Array, origin: _Origin) -> bool:
    """A forward overflow in half precision. After a cast, the next op shows what it is for."""
    finding, op = origin.finding, forward_op(event.op)
    if finding.cause == UNDEFINED or depends_on_scale(finding) or isinstance(op, Cast):
        return False
    is_factor = is_out_of_range(finding) and bool(event.op.multiplications(y, *event.inputs))
    return y.dtype in HALVES and (is_factor or not origin.may_be_mask)


def _may_be_meant(event: OpEvent, y: Array, finding: Finding) -> bool:
    """A constant is, and so is a mask, unless an overflow has left it nothing to let through."""
    if is_out_of_range(finding):
        return _may_be_mask(event, [y]) and bool(np.isfinite(widen(y)).any())
    return isinstance(event.op, Full | FullLike) or _may_be_mask(event, [y])


def _may_be_mask(event: OpEvent, bad: list[Array]) -> bool:
    if not bad or isinstance(event.op, Gradient) or event.op.multiplications(bad[0], *event.inputs):
        return False
    return all(bool((np.isfinite(y) | (y < 0)).all()) for y in map(widen, bad))
