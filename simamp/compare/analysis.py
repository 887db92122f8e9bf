"""Building the report, one piece of both runs at a time."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

from simamp.compare.alignment import Call, aligned, meeting_point
from simamp.compare.causes import explain, kernel_cause
from simamp.compare.ending import drift_between, ending_of, judge
from simamp.compare.exact import wide
from simamp.compare.measures import error_of, same_values
from simamp.compare.report import Failure, Layer, OneSided, OneSidedKind, Report, Row, Spot
from simamp.compare.sides import Piece
from simamp.compare.tally import Tally
from simamp.device import Device
from simamp.errors import InputError
from simamp.runner.stream import Crash

_MOST_ROWS = 2000
_LARGEST = 5
#: In one step, an op at one place is run again in float64 this often, and then once in as many.
_SAMPLING = 32


class Comparison:
    def __init__(self, script: str, names: tuple[str, str], devices: tuple[Device, Device]) -> None:
        self._devices, self._tallies = devices, (Tally(names[0]), Tally(names[1]))
        self.report = Report(script=script, sides=(self._tallies[0].side, self._tallies[1].side))
        #: The first two ops whose results differ.
        self.parting: tuple[Call, Call] | None = None
        #: The first two before those whose dtypes differ, although their values are equal.
        self._retyped: tuple[Call, Call] | None = None
        self._layers: dict[tuple[str, str], Layer] = {}
        self._visits: Counter[tuple[object, ...]] = Counter()
        self._rows_offered, self._stride = 0, 1

    def run(self, first: Iterator[Piece], second: Iterator[Piece]) -> Report:
        report, (ours, theirs) = self.report, self._tallies
        for step in itertools.count():
            self._visits.clear()
            if not self._compare_step(step, (first, second)):
                break
            self._note_lone_skip()
        if ours.error and theirs.error:
            raise ours.error
        for tally in self._tallies:
            if tally.error:
                self._note_failure(tally.side.name, tally.error.crash)
        if not (ours.has_ops or theirs.has_ops or report.failure):
            raise InputError(
                f"{report.script} ran no op on either side, so there is nothing to compare. "
                "Ops inside simamp.simulate, or in other processes, do not count."
            )
        report.layers = list(self._layers.values())
        report.equal &= not (report.failure or report.one_sided)
        if not report.equal and not report.failure:
            report.drift = drift_between(ours.ending, theirs.ending)
        return report

    @property
    def needs_yardstick(self) -> bool:
        drift = self.report.drift
        return (
            drift is not None
            and self.report.one_sided is None
            and any(distance.between for distance in drift.distances.values())
        )

    def measure_against(self, float32_run: Iterator[Piece]) -> None:
        drift, (ours, theirs) = self.report.drift, self._tallies
        assert drift is not None
        try:
            yardstick = ending_of(float32_run)
        except InputError as error:
            drift.reason = f"There is no yardstick, since the run in float32 fails: {_last(error)}"
        else:
            judge(self.report, (ours.ending, theirs.ending), yardstick)

    def _compare_step(self, step: int, runs: tuple[Iterator[Piece], Iterator[Piece]]) -> bool:
        """Whether either run has such a step."""
        ours, theirs = tallies = self._tallies
        for tally in tallies:
            tally.begin_step()
        exists, is_stuck = False, False
        while not (ours.has_ended_step and theirs.has_ended_step):
            for tally, pieces in zip(tallies, runs, strict=True):
                if not tally.has_ended_step and (is_stuck or not tally.has_plenty):
                    exists |= tally.take_next(step, pieces)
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
        pairs = aligned(first[: counts[0]], second[: counts[1]])
        for pair in pairs:
            self._compare(pair)
        matched = {id(event) for pair in pairs for call in pair for event in call.events}
        for tally, count in zip(self._tallies, counts, strict=True):
            for call in tally.calls[rank][:count]:
                if not call.is_cast and id(call.event) not in matched:
                    tally.side.unmatched_ops += 1
                    tally.side.first_unmatched = tally.side.first_unmatched or call.spot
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
        is_same = all(same_values(*result) for result in results)
        difference = 0.0 if is_same else error_of(a.event, results)
        layer = self._layer_of(a)
        layer.ops += 1
        if not a.is_cast or math.isinf(difference):  # A cast may hold a gradient that is all noise.
            layer.difference = max(layer.difference, difference)
        self._note_lone_nonfinite(pair)
        parts_here = self.parting is None and not is_same
        if self._is_sampled(a) or parts_here:
            row = self._row(pair, difference)
            layer.added = max(layer.added[0], row.added[0]), max(layer.added[1], row.added[1])
            self._keep(row)
            if parts_here:
                self._part(pair, row)
        if self.parting is None and self._retyped is None and _dtype(a) != _dtype(b):
            self._retyped = pair
        report.compared_ops += 1

    def _layer_of(self, call: Call) -> Layer:
        """The optimizer counts as one, although its ops are named after each weight."""
        _, _, phase, layer = call.event.key
        place = "" if phase == "optimizer" else layer, phase
        return self._layers.setdefault(place, Layer(*place))

    def _is_sampled(self, call: Call) -> bool:
        place = call.event.key, call.label, call.source
        self._visits[place] += 1
        visits = self._visits[place]
        return call.event.key.phase != "forward" or visits <= _SAMPLING or visits % _SAMPLING == 0

    def _row(self, pair: tuple[Call, Call], difference: float) -> Row:
        a, b = pair
        ours, theirs = map(Tally.error_added_by, self._tallies, pair)
        labels, dtypes = (a.label, b.label), (_dtype(a), _dtype(b))
        return Row(a.spot, labels, dtypes, difference, (ours, theirs), self.report.compared_ops)

    def _part(self, pair: tuple[Call, Call], row: Row) -> None:
        report = self.report
        self.parting, report.first_difference, report.equal = pair, row, False
        report.causes = explain(pair, self._devices)
        if self._retyped is not None and not any(cause.field for cause in report.causes):
            report.causes += explain(self._retyped, self._devices)

    def _note_lone_nonfinite(self, pair: tuple[Call, Call]) -> None:
        """It outranks an earlier skip, which is often what saved the other side."""
        known = self.report.one_sided
        if known is None or known.kind != "nonfinite":
            self.report.one_sided = self._lone("nonfinite", [call.origin for call in pair]) or known

    def _note_lone_skip(self) -> None:
        if self.report.one_sided is None:
            self.report.one_sided = self._lone("skipped-step", [x.skip for x in self._tallies])

    def _note_failure(self, side: str, crash: Crash) -> None:
        report = self.report
        report.failure, lone = _failure(side, crash), report.one_sided
        if lone and lone.kind == "skipped-step" and lone.spot.step >= crash.key.step:
            report.one_sided = None  # The other side never got so far.

    def _lone(self, kind: OneSidedKind, spots: list[Spot | None]) -> OneSided | None:
        sides = zip(self.report.sides, spots, strict=True)
        found = [OneSided(side.name, kind, spot) for side, spot in sides if spot]
        return found[0] if len(found) == 1 else None

    def _keep(self, row: Row) -> None:
        report = self.report
        if self._rows_offered % self._stride == 0:
            report.rows.append(row)
        self._rows_offered += 1
        if len(report.rows) > _MOST_ROWS:
            report.rows, self._stride = report.rows[::2], 2 * self._stride
        if max(row.added) > 0:
            # One row for each op of each layer, at its worst.
            ranked = sorted([*report.largest_added, row], key=lambda each: -max(each.added))
            places = [(each.spot.op, each.spot.phase, each.spot.layer) for each in ranked]
            report.largest_added = [
                each for i, each in enumerate(ranked) if places[i] not in places[:i]
            ][:_LARGEST]


def _dtype(call: Call) -> str:
    return call.results[0].dtype.name if call.results else ""


def _last(error: Exception) -> str:
    return str(error).rpartition("\n")[2]


def _failure(side: str, crash: Crash) -> Failure:
    if (refused := crash.refused) is None:
        return Failure(side, Spot("", *crash.key, crash.source), crash.error)
    spot = Spot(refused.op.label, *crash.key, crash.source)
    return Failure(side, spot, crash.error, refused.dtype.name, kernel_cause(refused))
