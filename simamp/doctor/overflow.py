"""Finding the op that first made an inf or a NaN, and judging whether that one matters.

A half-precision overflow in the forward pass always does. Other infinities are often meant, as in
a mask, so they are followed, and count once they reach a result, a gradient or a weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import HALVES, LIMITS, Array, quietly
from simamp.arithmetic.operands import all_finite
from simamp.arithmetic.rounding import widen
from simamp.compare.exact import exact_results, wide
from simamp.doctor.findings import Finding, Operand
from simamp.doctor.marks import Marks, Sources, floats_in, forward_op
from simamp.engine.events import OpEvent
from simamp.ops.creation import Cast
from simamp.ops.loss_scaling import CheckFiniteAndUnscale
from simamp.ops.optimizers import Skippable, Update

#: The cause of an overflow that a lower loss scale prevents.
SCALED = "loss-scale"
#: That of an inf or a NaN which is no overflow: more bits would give it too.
UNDEFINED = "undefined"
_MOST_OPERANDS = 4
_MOST_SUSPECTS = 8
#: So many skipped steps in a row, down to a scale of 1, are a collapse.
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
        self._settled: Finding | None = None
        #: The cause of the latest skipped step, until a good one follows.
        self._unsettled: Finding | None = None
        self.has_dynamic_scale = True
        #: The loss scale at each step, and the steps that were skipped.
        self.scales: dict[int, float] = {}
        self.skipped: list[int] = []

    @property
    def has_failed(self) -> bool:
        return self._settled is not None

    def findings(self) -> list[Finding]:
        """Only the first: all that follows may be its doing."""
        return [finding] if (finding := self._settled or self._unsettled) else []

    def hear(self, event: OpEvent) -> None:
        if isinstance(event.op, CheckFiniteAndUnscale):
            self._hear_scaler(event)
        elif self._settled is None:
            self._follow(event)

    def end_step(self, step: int) -> None:
        was_skipped = step in self.skipped
        for spoiled in self._loose:
            if not was_skipped or not _is_scaled(spoiled.origin.finding):
                self._settle(spoiled.origin.finding)
        self._loose.clear()
        if step in self.scales and not was_skipped and self.has_dynamic_scale:
            self._unsettled = None

    def _follow(self, event: OpEvent) -> None:
        results = floats_in(event.outputs)
        carried = self._spoiled.among(event.inputs)
        if results and event.key.phase != "backward":
            for spoiled in carried:
                self._loose.pop(spoiled, None)
        if not (bad := [y for y in results if not all_finite(widen(y))]):
            return
        origin = self._blamed(event, bad, [spoiled.origin for spoiled in carried])
        self._spoiled.put(bad, spoiled := _Spoiled(origin))
        finding, op = origin.finding, forward_op(event.op)
        if len(finding.suspects) < _MOST_SUSPECTS and op.label not in finding.suspects:
            finding.suspects += [] if op.moves_data else [op.label]
        if isinstance(op, Update | Skippable):
            finding.details.append(f"It reaches the weights through {op.label}, unnoticed.")
            self._settle(finding)
        elif bad[0] is results[0] and not _may_be_mask(event, bad[:1]):
            self._loose[spoiled] = None
        is_overflow = finding.cause != UNDEFINED and not origin.may_be_mask
        if is_overflow and not _is_scaled(finding) and not isinstance(op, Cast):
            self._settle(finding, if_half=bad[0])

    def _blamed(self, event: OpEvent, bad: list[Array], carried: list[_Origin]) -> _Origin:
        oldest = min(carried, key=lambda each: (each.may_be_mask, each.serial), default=None)
        if oldest and (not oldest.may_be_mask or _may_be_mask(event, bad)):
            return oldest
        finding = _described(event, self._sources.line_of(event))
        if oldest and finding.magnitude is None:
            return oldest
        self._origins += 1
        return _Origin(finding, _may_be_mask(event, bad), self._origins)

    def _hear_scaler(self, event: OpEvent) -> None:
        step, (scale, *gradients), (found, *unscaled) = event.key.step, event.inputs, event.outputs
        assert scale is not None
        assert found is not None
        self.scales[step] = scale.item()
        is_caught = bool(found.any())
        if is_caught and step not in self.skipped:
            self.skipped.append(step)
        bad = [y for y in floats_in(tuple(unscaled)) if not all_finite(widen(y))]
        if self._settled is not None or not (is_caught or bad):
            return
        origin = self._blamed(event, bad, [each.origin for each in self._spoiled.among(gradients)])
        self._spoiled.put(bad, _Spoiled(origin))
        finding = origin.finding
        if finding.op == event.op.label and bad:
            position = next(index for index, y in enumerate(unscaled) if y is bad[0])
            finding.layer, finding.line = self._sources.of_gradient(gradients[position])
        if not _is_scaled(finding):
            self._settle(finding)
        elif is_caught:
            self._hear_skip(step, finding)
        else:
            finding.details.append("The scaler tests gradients before it unscales them, not after.")

    def _hear_skip(self, step: int, finding: Finding) -> None:
        self._unsettled = finding
        in_a_row = set(range(step + 1 - _COLLAPSE, step + 1)) <= set(self.skipped)
        if in_a_row and self.scales[step] <= 1:
            finding.details.append("The loss scale has fallen to 1, and steps are still skipped.")
            self._settle(finding)

    def _settle(self, finding: Finding, if_half: Array | None = None) -> None:
        if self._settled is None and (if_half is None or if_half.dtype in HALVES):
            self._settled = finding

    @property
    def may_be_settling(self) -> bool:
        """The last steps were skipped, and the scaler may yet find a scale that works."""
        return self._settled is None and self._unsettled is not None


def _is_scaled(finding: Finding) -> bool:
    return finding.phase in ("backward", "scaler", "optimizer")


def _may_be_mask(event: OpEvent, bad: list[Array]) -> bool:
    if not bad or event.key.phase == "backward":
        return False
    if event.op.multiplications(bad[0], *event.inputs):
        return False
    return all(bool((np.isfinite(y) | (y < 0)).all()) for y in map(widen, bad))


@quietly
def _described(event: OpEvent, line: str) -> Finding:
    rank, step, phase, layer = event.key
    operands = floats_in(event.inputs)
    finding = Finding(
        kind="overflow",
        cause=UNDEFINED,
        op=event.op.label,
        layer=layer,
        line=line,
        rank=rank,
        step=step,
        phase=phase,
        summary="",
        operands=[_operand(x) for x in operands[:_MOST_OPERANDS]],
    )
    spoiled = [(y, exact) for y, exact in exact_results(event) if not all_finite(widen(y))]
    overflowed = [
        (y.dtype, sizes)
        for y, exact in spoiled
        if (sizes := np.abs(wide(exact))[~np.isfinite(widen(y)) & np.isfinite(wide(exact))]).size
    ]
    if overflowed:
        dtype, sizes = overflowed[0]
        finding.magnitude, finding.limit = float(sizes.max()), LIMITS[dtype][0]
        most = f"{dtype.name} holds at most {finding.limit:.5g}"
        if finding.magnitude > finding.limit:
            finding.cause = "backward" if _is_scaled(finding) else "forward"
            finding.summary = f"The true result reaches {finding.magnitude:.3g}, and {most}."
        else:
            finding.cause = "partial-sum"
            finding.summary = (
                f"The true result is at most {finding.magnitude:.3g}, but a partial sum or another "
                f"value on the way to it overflows: {most}."
            )
    elif all(all_finite(widen(x)) for x in operands):
        finding.summary = "It has no finite result for these operands, as with 0 / 0 or log(0)."
    else:
        finding.cause = "input"
        finding.summary = "An operand held an inf or a NaN that no op of this rank made."
    return finding


def _operand(x: Array) -> Operand:
    finite = (values := widen(x))[np.isfinite(values)]
    ends = (float(finite.min()), float(finite.max())) if finite.size else None
    return Operand(f"{x.dtype.name}{list(x.shape)}", ends)
