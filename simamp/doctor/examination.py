"""One run of a script under the doctor's eyes: what it is asked, and what it gives back."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from simamp.doctor.causes import INPUT
from simamp.doctor.findings import Finding
from simamp.doctor.headroom import Headroom
from simamp.runner.job import Job
from simamp.runner.launch import Options, launched

SUFFIX = ".examined"


class Scope(Struct, kw_only=True):
    steps: int
    #: End the run at an overflow.
    stops_early: bool = False
    #: Also measure underflow and headroom, which takes longer.
    is_thorough: bool = True


class Examination(Struct, kw_only=True):
    findings: list[Finding] = []
    headroom: Headroom = msgspec.field(default_factory=Headroom)
    steps: int = 0
    ops: int = 0
    #: The forward ops, casts apart, that ran before any overflow: how far the script came.
    progress: int = 0
    #: The loss scale at each step, and the steps that were skipped.
    scales: dict[int, float] = {}
    skipped: list[int] = []
    has_dynamic_scale: bool = True
    #: The overflow among the findings was caught by the scaler, and no good step has followed.
    may_be_settling: bool = False
    #: The dtype of `auto_cast`, if it was on, and whether `decorate` cast the weights.
    dtype: str = ""
    is_decorated: bool = False
    #: The script uses `static.amp`.
    is_static: bool = False
    custom_white_list: list[str] = []
    #: The layers that enter `auto_cast` themselves.
    casting_layers: set[str] = set()
    #: By layer, the ops that AMP ran in half precision.
    half_ops: dict[str, list[str]] = {}
    #: The ops that ran and are in Paddle's own white list.
    white_ops: set[str] = set()
    #: In the forward passes: those in half precision, and all.
    multiplications: tuple[int, int] = (0, 0)
    #: The run met something that simamp lacks.
    is_unsupported: bool = False
    #: What the script said, if it failed.
    failure: str = ""

    @property
    def half_share(self) -> float | None:
        half, every = self.multiplications
        return round(half / every, 4) if every else None

    @property
    def is_scale_falling(self) -> bool:
        return self.may_be_settling and self.has_dynamic_scale

    @property
    def overflow(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.kind == "overflow"), None)


def examine(job: Job, scope: Scope, overrides: Mapping[str, object] | None = None) -> Examination:
    header = structs.replace(job.header, overrides={**job.header.overrides, **(overrides or {})})
    entry = "simamp.doctor.examiner", msgspec.json.encode(scope).decode()
    with launched(structs.replace(job, header=header), Options(entry=entry)) as launch:
        outcome = launch.wait()
        launch.stop()
        ranks = [_read(path) for path in launch.files(SUFFIX)]
    whole = _merged(ranks)
    has_ended = whole.steps >= scope.steps or (scope.stops_early and whole.overflow)
    if outcome.status and not has_ended:
        problem = outcome.problem or f"it exited with status {outcome.status}."
        whole.failure = f"{problem}\n{outcome.output}".rstrip()
    elif not outcome.status and len(ranks) < header.ranks:
        whole.failure = "it exited before the doctor could report. Use sys.exit, not os._exit."
    return whole


def _read(path: Path) -> Examination:
    return msgspec.msgpack.decode(path.read_bytes(), type=Examination)


def _merged(ranks: Sequence[Examination]) -> Examination:
    if not ranks:
        return Examination()
    # An overflow spreads, so the other ranks see it as an input.
    whole = min(ranks, key=_lateness_of_overflow)
    for other in ranks:
        if other is whole:
            continue
        known = {(f.kind, f.cause, f.op) for f in whole.findings}
        whole.findings += [
            f
            for f in other.findings
            if f.kind != "overflow" and (f.kind, f.cause, f.op) not in known
        ]
        for layer, steps in other.headroom.rooms.items():
            for step, room in steps.items():
                whole.headroom.add(layer, step, room)
        for layer, ops in other.half_ops.items():
            whole.half_ops[layer] = [*dict.fromkeys([*whole.half_ops.get(layer, ()), *ops])]
        whole.white_ops |= other.white_ops
        whole.casting_layers |= other.casting_layers
        whole.progress += other.progress
        whole.skipped = sorted({*whole.skipped, *other.skipped})
        whole.steps, whole.ops = min(whole.steps, other.steps), whole.ops + other.ops
        whole.is_unsupported |= other.is_unsupported
        (half, every), (more_half, more) = whole.multiplications, other.multiplications
        whole.multiplications = half + more_half, every + more
    ran = {op for ops in whole.half_ops.values() for op in ops}
    unused_everywhere = set.intersection(*map(_unused_entries, ranks)) - ran
    whole.findings = [
        f for f in whole.findings if f.kind != "unused-list-entry" or f.op in unused_everywhere
    ]
    return whole


def _unused_entries(examination: Examination) -> set[str]:
    return {f.op for f in examination.findings if f.kind == "unused-list-entry"}


def _lateness_of_overflow(examination: Examination) -> tuple[bool, bool, int, bool]:
    if (found := examination.overflow) is None:
        return True, True, 0, True
    return False, found.cause == INPUT, found.step, found.phase != "forward"
