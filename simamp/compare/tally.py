"""What is kept of one run as its pieces go by."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from simamp.compare.alignment import Call
from simamp.compare.ending import Ending
from simamp.compare.exact import wide
from simamp.compare.measures import Rounding, is_finite, rounding_of
from simamp.compare.report import Side, Spot
from simamp.compare.sides import Piece, ScriptError, fill_a_piece
from simamp.engine.events import LossScaleEvent, OpEvent, WarningEvent
from simamp.engine.op import Gradient
from simamp.ops.loss_scaling import CheckFiniteAndUnscale


class Tally:
    def __init__(self, name: str) -> None:
        self.ending = Ending()
        self.side = Side(name, losses=self.ending.losses)
        self.scale = 1.0
        self.error: ScriptError | None = None
        #: By rank, those of the current step that have not been compared yet.
        self.calls: defaultdict[int, list[Call]] = defaultdict(list)
        self.has_ended_step = self.has_ops_in_step = self.has_ops = False
        #: The op that found the overflow, if the current step is skipped.
        self.skip: Spot | None = None
        #: Of those calls that have been run again, by the event's id.
        self._roundings: dict[int, Rounding] = {}
        #: By rank, the last op to make an inf or a NaN from finite inputs.
        self._origins: dict[int, Spot] = {}
        self._positions = itertools.count()
        self._nonzero = self._lost = 0
        self._exponents: Counter[int] = Counter()

    def begin_step(self) -> None:
        self.has_ended_step = self.has_ops_in_step = False
        self.skip = None

    def take_next(self, step: int, pieces: Iterator[Piece]) -> bool:
        """Whether the run had another piece."""
        try:
            piece = next(pieces, None)
        except ScriptError as error:
            piece, self.error = None, error
        for event, source in piece.events if piece else ():
            if isinstance(event, OpEvent):
                self._take_op(step, Call((event,), source, next(self._positions)))
            elif isinstance(event, LossScaleEvent):
                self.scale = event.scale
            elif isinstance(event, WarningEvent) and event.message not in self.side.warnings:
                self.side.warnings.append(event.message)
        self.has_ended_step = piece is None or piece.ends_step
        self.side.underflow = self._lost / self._nonzero if self._nonzero else 0.0
        self.side.gradient_exponents = dict(sorted(self._exponents.items()))
        return piece is not None

    @property
    def has_plenty(self) -> bool:
        return fill_a_piece(call.event for calls in self.calls.values() for call in calls)

    def drop(self, rank: int, count: int) -> None:
        for call in self.calls[rank][:count]:
            self._roundings.pop(id(call.event), None)
        del self.calls[rank][:count]

    def error_added_by(self, call: Call) -> float:
        return max((self._roundings.get(id(x)) or rounding_of(x)).error for x in call.events)

    def _take_op(self, step: int, call: Call) -> None:
        event = call.event
        if not all(map(is_finite, event.outputs)):
            call = call._replace(origin=self._origin_of(call))
        self.calls[event.key.rank].append(call)
        self.has_ops_in_step = self.has_ops = True
        self.ending.hear(step, event)
        if isinstance(event.op, CheckFiniteAndUnscale):
            self._note_unscaling(step, call)
        if event.key.phase == "backward" or isinstance(event.op, CheckFiniteAndUnscale):
            rounding = self._roundings[id(event)] = rounding_of(event)
            self._nonzero, self._lost = self._nonzero + rounding.nonzero, self._lost + rounding.lost
        if event.key.phase == "backward" and isinstance(event.op, Gradient):
            self._count_exponents(call)

    def _origin_of(self, call: Call) -> Spot:
        event = call.event
        inputs = [x for x in event.inputs if x is not None]
        if inputs and all(map(is_finite, inputs)):
            self._origins[event.key.rank] = call.spot
            self.side.first_nonfinite = self.side.first_nonfinite or call.spot
        return self._origins.get(event.key.rank, call.spot) if inputs else call.spot

    def _note_unscaling(self, step: int, call: Call) -> None:
        self.side.loss_scales[step] = self.scale
        if call.results[0].any() and self.skip is None:
            self.skip = call.spot
            self.side.skipped_steps.append(step)

    def _count_exponents(self, call: Call) -> None:
        for gradient in map(wide, call.results):
            exponents = np.frexp(gradient[np.isfinite(gradient) & (gradient != 0)])[1] - 1
            values, counts = np.unique(exponents, return_counts=True)
            self._exponents.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
