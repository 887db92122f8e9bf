"""One rank's process under the doctor: it runs the script, and listens to every op."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

import msgspec

from simamp.arithmetic.formats import HALVES
from simamp.doctor.examination import SUFFIX, Examination, Scope
from simamp.doctor.kernels import MissingKernels
from simamp.doctor.marks import Sources
from simamp.doctor.overflow import Overflows
from simamp.doctor.settings import Lists, UnclearedGradients
from simamp.doctor.underflow import Underflows
from simamp.engine.events import Event, OpEvent
from simamp.engine.machine import Machine
from simamp.errors import UnsupportedError
from simamp.files import replacing
from simamp.framework.amp_lists import FP16_WHITE_LIST
from simamp.framework.amp_requests import Autocast, Decoration, Request, RequestListeners, Scaling
from simamp.ops.creation import Cast
from simamp.runner import child

_STOPPED_EARLY = 3


class Examiner:
    def __init__(self, machine: Machine, scope: Scope, report: Path) -> None:
        self._machine, self._scope, self._report = machine, scope, report
        self._process, self._lock = os.getpid(), threading.RLock()
        self.seen = Examination()
        self._sources = Sources()
        self._overflows, self._lists = Overflows(self._sources), Lists()
        self._underflows = Underflows(self._sources)
        self._others = MissingKernels(self._sources, machine.device), UnclearedGradients()

    def hear(self, event: Event) -> None:
        if not isinstance(event, OpEvent) or os.getpid() != self._process:
            return
        with self._lock:
            self._count(event)
            self._sources.hear(event)
            for specialist in (self._overflows, self._lists, *self._others):
                specialist.hear(event)
            if self._scope.is_thorough:
                self._underflows.hear(event)
                self.seen.headroom.hear(event)
            if self._scope.stops_early and self._overflows.has_failed:
                self._stop(_STOPPED_EARLY)

    def hear_request(self, request: Request) -> None:
        match request:
            case Autocast():
                self._lists.hear_request(request, self._machine.key)
                self.seen.dtype = self.seen.dtype if request.refusal else request.dtype
                self.seen.is_static |= request.is_static
                if self._machine.key.phase == "forward":  # Recompute only restores the state.
                    self.seen.casting_layers.add(self._machine.key.layer)
            case Scaling(is_dynamic):
                self.seen.has_dynamic_scale = self._overflows.has_dynamic_scale = is_dynamic
            case Decoration():
                self.seen.is_decorated = True

    def _count(self, event: OpEvent) -> None:
        seen, op, is_half = self.seen, event.op, event.dtype in HALVES
        seen.ops += 1
        if event.key.phase != "forward" or not event.outputs or event.outputs[0] is None:
            return
        seen.progress += not isinstance(op, Cast) and not self._overflows.has_failed
        count = op.multiplications(event.outputs[0], *event.inputs)
        half, every = seen.multiplications
        seen.multiplications = half + count * is_half, every + count
        can_be_listed = is_half and seen.dtype and op.amp_inputs != 0 and not op.moves_data
        if can_be_listed and op.label not in (ops := seen.half_ops.setdefault(event.key.layer, [])):
            ops.append(op.label)
        if op.label in FP16_WHITE_LIST:
            seen.white_ops.add(op.label)

    def end_step(self) -> None:
        with self._lock:
            self._overflows.end_step(self.seen.steps)
            self.seen.steps += 1
            if self._scope.stops_early and self._overflows.has_failed:
                self._stop(_STOPPED_EARLY)
            if self.seen.steps >= self._scope.steps:
                self._stop(0)
            if self._machine.ranks > 1:  # Another rank's failure ends this one without warning.
                self.save()

    def end_run(self) -> None:
        self._overflows.end_step(self.seen.steps)
        self.save()

    def save(self) -> None:
        seen, overflows = self.seen, self._overflows
        specialists = overflows, self._lists, self._underflows, *self._others
        seen.findings = [finding for each in specialists for finding in each.findings()]
        seen.scales, seen.skipped = overflows.scales, overflows.skipped
        seen.may_be_settling = overflows.may_be_settling
        seen.custom_white_list = self._lists.named_in("custom_white_list")
        with replacing(self._report) as file:
            file.write(msgspec.msgpack.encode(seen))

    def _stop(self, status: int) -> None:
        """At once, since a trainer would catch an exception, and save a checkpoint on the way."""
        self.save()
        _leave(status)


def _leave(status: int) -> NoReturn:
    for worker in multiprocessing.active_children():
        worker.terminate()
    os._exit(status)


@contextmanager
def examining(scope: Scope, report: Path, machine: Machine) -> Iterator[Examiner]:
    examiner, process = Examiner(machine, scope, report), os.getpid()
    machine.overlooks_missing_kernels = True
    machine.listeners.append(examiner.hear)
    machine.after_step.append(examiner.end_step)
    machine.state(RequestListeners).append(examiner.hear_request)
    try:
        yield examiner
    except UnsupportedError:
        examiner.seen.is_unsupported = True
        raise
    finally:
        if os.getpid() == process:
            examiner.end_run()


if __name__ == "__main__":
    _, orders, asked = sys.argv
    scope = msgspec.json.decode(asked, type=Scope)
    status = child.main(partial(examining, scope, Path(orders).with_suffix(SUFFIX)))
    sys.stdout.flush()
    sys.stderr.flush()
    _leave(status)  # Python's own shutdown would take `paddle` apart under the script's objects.
