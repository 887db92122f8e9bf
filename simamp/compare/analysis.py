"""Building the report, one step of both runs at a time."""

import itertools
from collections import Counter
from collections.abc import Iterable

import numpy as np

from simamp.arithmetic.formats import FLOATS
from simamp.compare.alignment import Call, aligned
from simamp.compare.causes import explain
from simamp.compare.measures import (
    Rounding,
    is_finite,
    relative_error,
    rounding_of,
    same_values,
    wide,
)
from simamp.compare.report import Report, Row, Side, Spot
from simamp.device import Device
from simamp.engine.events import LossScaleEvent, OpEvent, WarningEvent
from simamp.engine.op import Gradient
from simamp.ops.loss_scaling import CheckFiniteAndUnscale
from simamp.runner.stream import Sent

_MOST_ROWS = 2000
_LARGEST = 5


class _Tally:
    """What is kept of one run."""

    def __init__(self, name: str) -> None:
        self.side = Side(name)
        self.scale = 1.0
        #: For the current step, by the event's id.
        self.roundings: dict[int, Rounding] = {}
        self._nonzero = self._lost = 0
        self._exponents: Counter[int] = Counter()

    def take(self, step: int, events: list[Sent]) -> list[Call]:
        calls = []
        for position, (event, source) in enumerate(events):
            if isinstance(event, OpEvent):
                calls.append(Call((event,), source, position))
            elif isinstance(event, LossScaleEvent):
                self.scale = event.scale
            elif isinstance(event, WarningEvent) and event.message not in self.side.warnings:
                self.side.warnings.append(event.message)
        self.roundings = {id(call.event): rounding_of(call.event) for call in calls}
        for call in calls:
            self._note(step, call)
        self._note_loss(step, calls)
        self.side.underflow = self._lost / self._nonzero if self._nonzero else 0.0
        self.side.gradient_exponents = dict(sorted(self._exponents.items()))
        return calls

    def _note(self, step: int, call: Call) -> None:
        event, side = call.event, self.side
        is_made_here = any(x is not None for x in event.inputs) and all(
            map(is_finite, event.inputs)
        )
        if side.first_nonfinite is None and is_made_here and not all(map(is_finite, event.outputs)):
            side.first_nonfinite = spot_of(call)
        if isinstance(event.op, CheckFiniteAndUnscale):
            side.loss_scales[step] = self.scale
            if call.results[0].any() and step not in side.skipped_steps:
                side.skipped_steps.append(step)
        if event.key.phase == "backward" or isinstance(event.op, CheckFiniteAndUnscale):
            rounding = self.roundings[id(event)]
            self._nonzero, self._lost = self._nonzero + rounding.nonzero, self._lost + rounding.lost
        if event.key.phase == "backward" and isinstance(event.op, Gradient):
            for gradient in map(wide, call.results):
                exponents = np.frexp(gradient[np.isfinite(gradient) & (gradient != 0)])[1] - 1
                self._exponents.update(
                    dict(
                        zip(
                            *(x.tolist() for x in np.unique(exponents, return_counts=True)),
                            strict=True,
                        )
                    )
                )

    def _note_loss(self, step: int, calls: list[Call]) -> None:
        """The loss is taken to be the last differentiable number made before backward began."""
        before = list(itertools.takewhile(lambda call: call.event.key.phase != "backward", calls))
        for call in reversed(before) if len(before) < len(calls) else ():
            if (
                call.event.key.phase == "forward"
                and call.event.op.differentiable != 0
                and call.results[0].size == 1
                and call.results[0].dtype in FLOATS
            ):
                self.side.losses[step] = wide(call.results[0]).item()
                return


def spot_of(call: Call) -> Spot:
    return Spot(call.label, *call.event.key, call.source)


class Comparison:
    def __init__(self, script: str, names: tuple[str, str], devices: tuple[Device, Device]) -> None:
        self._devices, self._tallies = devices, (_Tally(names[0]), _Tally(names[1]))
        self.report = Report(script=script, sides=(self._tallies[0].side, self._tallies[1].side))
        #: The first two ops whose results differ.
        self.parting: tuple[Call, Call] | None = None
        #: The first two before those whose dtypes differ, although their values are equal.
        self._retyped: tuple[Call, Call] | None = None
        self._stride = 1

    def run(self, first: Iterable[list[Sent]], second: Iterable[list[Sent]]) -> Report:
        for step, events in enumerate(itertools.zip_longest(first, second, fillvalue=[])):  # type: ignore[var-annotated]
            calls = [
                tally.take(step, own) for tally, own in zip(self._tallies, events, strict=True)
            ]
            self.report.equal &= bool(calls[0]) == bool(calls[1])
            for pair in aligned(*calls):
                self._compare(pair)
        self.report.equal &= (
            self.report.sides[0].skipped_steps == self.report.sides[1].skipped_steps
        )
        return self.report

    def _compare(self, pair: tuple[Call, Call]) -> None:
        report, (a, b) = self.report, pair
        unscale = [tally.scale if a.event.key.phase == "backward" else 1 for tally in self._tallies]
        results = [
            (wide(x) / unscale[0], wide(y) / unscale[1])
            for x, y in zip(a.results, b.results, strict=False)
            if x.shape == y.shape
        ]
        added = [
            max(tally.roundings[id(event)].error for event in call.events)
            for tally, call in zip(self._tallies, pair, strict=True)
        ]
        dtypes = [call.results[0].dtype.name if call.results else "" for call in pair]
        difference = max((relative_error(*result) for result in results), default=0.0)
        row = Row(
            spot_of(a), (a.label, b.label), (dtypes[0], dtypes[1]), difference, (added[0], added[1])
        )
        if self.parting is None and not all(same_values(*result) for result in results):
            self.parting, report.first_difference, report.equal = pair, row, False
            report.causes = explain(pair, self._devices)
            if self._retyped is not None and not any(cause.field for cause in report.causes):
                report.causes += explain(self._retyped, self._devices)
        if self.parting is None and self._retyped is None and dtypes[0] != dtypes[1]:
            self._retyped = pair
        self._keep(row)

    def _keep(self, row: Row) -> None:
        report = self.report
        if report.compared_ops % self._stride == 0:
            report.rows.append(row)
        report.compared_ops += 1
        if len(report.rows) > _MOST_ROWS:
            report.rows, self._stride = report.rows[::2], 2 * self._stride
        if max(row.added) > 0:
            # One row for each op of each layer, at its worst.
            ranked = sorted([*report.largest_added, row], key=lambda each: -max(each.added))
            places = [(each.spot.op, each.spot.phase, each.spot.layer) for each in ranked]
            report.largest_added = [
                each for i, each in enumerate(ranked) if places[i] not in places[:i]
            ][:_LARGEST]
