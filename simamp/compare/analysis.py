"""Building the report, one piece of both runs at a time."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from simamp.arithmetic.formats import FLOATS
from simamp.compare.alignment import Call, aligned, meeting_point
from simamp.compare.causes import explain
from simamp.compare.exact import wide
from simamp.compare.measures import (
    Rounding,
    is_finite,
    relative_error,
    rounding_of,
    same_values,
)
from simamp.compare.report import Report, Row, Side, Spot
from simamp.compare.sides import Piece, fill_a_piece
from simamp.device import Device
from simamp.engine.events import LossScaleEvent, OpEvent, WarningEvent
from simamp.engine.op import Gradient
from simamp.ops.loss_scaling import CheckFiniteAndUnscale

_MOST_ROWS = 2000
_LARGEST = 5


class _Tally:
    """What is kept of one run."""

    def __init__(self, name: str) -> None:
        self.side = Side(name)
        self.scale = 1.0
        #: By rank, those of the current step that have not been compared yet.
        self.calls: defaultdict[int, list[Call]] = defaultdict(list)
        #: Of those calls, by the event's id.
        self.roundings: dict[int, Rounding] = {}
        self.has_ended_step = self.has_ops_in_step = False
        self._positions = itertools.count()
        self._loss: float | None = None
        self._nonzero = self._lost = 0
        self._exponents: Counter[int] = Counter()

    def begin_step(self) -> None:
        self.has_ended_step = self.has_ops_in_step = False
        self._loss = None

    def take(self, step: int, piece: Piece) -> None:
        calls = []
        for event, source in piece.events:
            if isinstance(event, OpEvent):
                calls.append(Call((event,), source, next(self._positions)))
            elif isinstance(event, LossScaleEvent):
                self.scale = event.scale
            elif isinstance(event, WarningEvent) and event.message not in self.side.warnings:
                self.side.warnings.append(event.message)
        for call in calls:
            self.calls[call.event.key.rank].append(call)
            self.roundings[id(call.event)] = rounding_of(call.event)
            self._note(step, call)
            self._note_loss(step, call)
        self.has_ended_step = piece.ends_step
        self.has_ops_in_step |= bool(calls)
        self.side.underflow = self._lost / self._nonzero if self._nonzero else 0.0
        self.side.gradient_exponents = dict(sorted(self._exponents.items()))

    @property
    def has_plenty(self) -> bool:
        return fill_a_piece(call.event for calls in self.calls.values() for call in calls)

    def drop(self, rank: int, count: int) -> None:
        for call in self.calls[rank][:count]:
            del self.roundings[id(call.event)]
        del self.calls[rank][:count]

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

    def _note_loss(self, step: int, call: Call) -> None:
        """The loss is taken to be the last differentiable number made before backward began."""
        event, results = call.event, call.results
        if event.key.phase == "backward" and self._loss is not None:
            self.side.losses.setdefault(step, self._loss)
        elif (
            event.key.phase == "forward"
            and event.op.differentiable != 0
            and results
            and results[0].size == 1
            and results[0].dtype in FLOATS
        ):
            self._loss = wide(results[0]).item()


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

    def run(self, first: Iterator[Piece], second: Iterator[Piece]) -> Report:
        for step in itertools.count():
            if not self._compare_step(step, (first, second)):
                break
        self.report.equal &= (
            self.report.sides[0].skipped_steps == self.report.sides[1].skipped_steps
        )
        return self.report

    def _compare_step(self, step: int, runs: tuple[Iterator[Piece], Iterator[Piece]]) -> bool:
        """Whether either run has such a step."""
        ours, theirs = tallies = self._tallies
        for tally in tallies:
            tally.begin_step()
        exists, is_stuck = False, False
        while not (ours.has_ended_step and theirs.has_ended_step):
            for tally, pieces in zip(tallies, runs, strict=True):
                if not tally.has_ended_step and (is_stuck or not tally.has_plenty):
                    piece = next(pieces, None)
                    exists |= piece is not None
                    tally.take(step, piece or Piece([], ends_step=True))
            ranks = sorted(ours.calls.keys() | theirs.calls.keys())
            is_stuck = not sum(map(self._compare_settled, ranks))
        self.report.equal &= ours.has_ops_in_step == theirs.has_ops_in_step
        return exists

    def _compare_settled(self, rank: int) -> int:
        """Compare and drop the calls that later ones have no bearing on, and give their number."""
        first, second = (tally.calls[rank] for tally in self._tallies)
        ended = [tally.has_ended_step for tally in self._tallies]
        if all(ended):
            counts = len(first), len(second)
        elif met := meeting_point(first, second):
            counts = met
        elif any(ended) and not aligned(first, second):
            # One run goes on alone. Its last op may yet be the start of a fused one.
            counts = (max(len(first) - 1, 0), 0) if ended[1] else (0, max(len(second) - 1, 0))
        else:
            return 0
        for pair in aligned(first[: counts[0]], second[: counts[1]]):
            self._compare(pair)
        for tally, count in zip(self._tallies, counts, strict=True):
            tally.drop(rank, count)
        return sum(counts)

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
