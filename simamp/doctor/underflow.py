"""Gradients that round to zero, and updates that are too small to move a half-precision weight."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simamp.arithmetic.formats import FLOAT16, HALVES, Array, quietly
from simamp.arithmetic.operands import all_finite
from simamp.arithmetic.rounding import widen
from simamp.arithmetic.sums import tree_sum
from simamp.compare.exact import exact_results, wide
from simamp.device import Arithmetic
from simamp.doctor.findings import Finding
from simamp.doctor.marks import Sources, floats_in
from simamp.engine.events import Key, OpEvent
from simamp.engine.op import forward_op
from simamp.ops.creation import Cast
from simamp.ops.loss_scaling import CheckFiniteAndUnscale
from simamp.ops.optimizers import Skippable, Update

#: Shares are by size, not by count: healthy models lose many elements that are too small to matter.
_NOTABLE_SHARE = 0.1
#: Losses below this count as none, which spares running the op again.
_NEGLIGIBLE_SHARE = 0.1 * _NOTABLE_SHARE
#: Each element that float16 rounds to zero is below this.
_LOST_BELOW = 2.0**-25
_MOST_LISTED = 10
_SUMMARIES = {
    "backward": "Gradients round to zero in the backward pass.",
    "unscaling": "Gradients round to zero as they are unscaled, since they are kept in float16.",
    "updates": "Updates are lost to rounding, since the weights have no float32 master copy.",
}


class _Site(NamedTuple):
    cause: str
    layer: str
    op: str
    #: Which of the op's gradients.
    slot: int = 0


@dataclass
class _Tally:
    lost: float = 0.0
    whole: float = 0.0
    #: Where and when it first lost any.
    first: tuple[Key, str, str] | None = None

    @property
    def share(self) -> float:
        return self.lost / self.whole if self.whole else 0.0


class Underflows:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._tallies: defaultdict[_Site, _Tally] = defaultdict(_Tally)

    @quietly
    def hear(self, event: OpEvent) -> None:
        op = event.op
        if isinstance(op, Update | Skippable):
            self._hear_update(event, op.update if isinstance(op, Skippable) else op)
        elif isinstance(op, CheckFiniteAndUnscale):
            self._hear_unscaling(event)
        elif event.key.phase == "backward" and (
            isinstance(op, Cast) or not forward_op(op).moves_data
        ):
            self._hear_gradients(event)

    def _hear_gradients(self, event: OpEvent) -> None:
        results = floats_in(event.outputs)
        if not any(y.dtype == FLOAT16 for y in results):
            return
        sizes = [_size(y) for y in results]
        if not np.isfinite(sizes).all():
            return
        # Running it again is dear, so first ask whether its zeros could hide a notable share.
        flushes = event.device.distorts_values or event.device.hardware.matrix_unit.flush_subnormals
        could_hide = [y.size - np.count_nonzero(widen(y)) for y in results]
        if any(
            zeros and (flushes or zeros * _LOST_BELOW > _NEGLIGIBLE_SHARE * size)
            for zeros, size in zip(could_hide, sizes, strict=True)
        ):
            losses = [_lost(wide(exact), widen(y) == 0) for y, exact in exact_results(event)]
        else:
            losses = [(0.0, size) for size in sizes]
        for slot, loss in enumerate(losses):
            site = _Site("backward", event.key.layer, event.op.label, slot)
            self._add(site, event, *loss, self._sources.line_of(event) if loss[0] else "")

    def _hear_unscaling(self, event: OpEvent) -> None:
        """A layer counts as a whole, since a bias before a norm has only noise for a gradient."""
        found = event.outputs[0]
        if event.dtype != FLOAT16 or found is None or found.any():
            return
        for x, (y, exact) in zip(event.inputs[1:], exact_results(event), strict=True):
            layer, line = self._sources.of_gradient(x)
            site = _Site("unscaling", layer, event.op.label)
            self._add(site, event, *_lost(exact, widen(y) == 0), line)

    def _hear_update(self, event: OpEvent, update: Update) -> None:
        weight, master, gradient = event.inputs[:3]
        on = Arithmetic(event.device, event.dtype, update.kernel_name)
        if weight is None or weight.dtype not in HALVES:
            return
        if master is None or not update.uses_master(on):
            updated, exact = exact_results(event)[0]
            layer, line = self._sources.of_gradient(gradient)
            site = _Site("updates", layer or event.key.layer, event.op.label)
            is_unmoved = widen(updated) == widen(weight)
            self._add(site, event, *_lost(exact - wide(weight), is_unmoved), line)

    def _add(self, site: _Site, event: OpEvent, lost: float, whole: float, line: str) -> None:
        tally = self._tallies[site]
        tally.lost, tally.whole = tally.lost + lost, tally.whole + whole
        if lost and tally.first is None:
            tally.first = event.key, line, forward_op(event.op).label

    def findings(self) -> list[Finding]:
        notable = [item for item in self._tallies.items() if item[1].share >= _NOTABLE_SHARE]
        notable.sort(key=lambda item: -item[1].share)
        return [
            _finding(cause, sites)
            for cause in _SUMMARIES
            if (sites := [item for item in notable if item[0].cause == cause])
        ]


def _finding(cause: str, sites: list[tuple[_Site, _Tally]]) -> Finding:
    shares: dict[str, float] = {}
    for site, tally in sites:
        shares.setdefault(site.layer, round(tally.share, 4))
    what = "its updates" if cause == "updates" else "a gradient"
    details = [
        f"{layer or 'The code outside any layer'} loses {share:.0%} of {what}."
        for layer, share in list(shares.items())[:_MOST_LISTED]
    ]
    if len(shares) > _MOST_LISTED:
        details.append(
            f"{len(shares) - _MOST_LISTED} more layers lose {_NOTABLE_SHARE:.0%} or more."
        )
    worst, tally = sites[0]
    assert tally.first is not None
    key, line, _ = tally.first
    return Finding(
        kind="underflow",
        cause=cause,
        op=worst.op,
        layer=worst.layer,
        line=line,
        rank=key.rank,
        step=key.step,
        phase=key.phase,
        summary=_SUMMARIES[cause],
        details=details,
        shares=shares,
        suspects=[*dict.fromkeys(each.first[2] for _, each in sites if each.first)],
    )


def _size(x: Array) -> float:
    return float(tree_sum(np.abs(widen(x)).ravel(), (0,)))


def _lost(exact: Array, is_lost: Array) -> tuple[float, float]:
    """The size of what was lost, and that of the whole."""
    return (_size(exact[is_lost]), _size(exact)) if all_finite(exact) else (0.0, 0.0)
