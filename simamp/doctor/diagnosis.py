"""From a first run's findings to the doctor's verdict: which are real, and what cures each."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from simamp.arithmetic.formats import FLOAT16, LIMITS
from simamp.device import Device
from simamp.doctor.causes import INPUT, SCALED, UNDEFINED, is_out_of_range
from simamp.doctor.examination import Examination
from simamp.doctor.findings import FALLBACK, Finding, Remedy
from simamp.doctor.remedies import Treatment, Trials, as_options, scale_that_fits
from simamp.errors import InputError
from simamp.ops.creation import Cast
from simamp.runner.job import Job
from simamp.runner.launch import Options, launched

_IN_FLOAT32 = {"enable": False}
#: GradScaler's default, and the most that is ever suggested.
_USUAL_SCALE, _HIGHEST_SCALE = 65536.0, 2.0**64
#: The headroom, in binades, of gradients that all rounded to zero and so were never measured.
_UNMEASURED_ROOM = 30
#: Ops later in the backward pass may overflow too, so a scale this much lower is tried next.
_FURTHER_CUT = 16
_BY_HAND = "Cast this op's operands to float32 yourself. AMP's settings do not affect it."
_LOOK_ELSEWHERE = "Check this op's operands, the data and the learning rate."


class Diagnosis(Struct):
    device: str
    #: The run of the script as it is.
    seen: Examination
    findings: list[Finding] = []
    #: What is worth knowing, and is no fault.
    notes: list[str] = []
    runs: int = 1


def diagnose(job: Job, device: Device, steps: int, tell: Callable[[str], None]) -> Diagnosis:
    trials = Trials(job, steps, tell)
    seen = trials.seen
    diagnosis = Diagnosis(device.label, seen, list(seen.findings))
    if seen.failure:  # The ops that it never came to are no reason to change a list.
        diagnosis.findings = [f for f in diagnosis.findings if f.kind != "unused-list-entry"]
    if seen.is_unsupported:
        tell("run 2: listing all that simamp lacks")
        diagnosis.findings += _lacking(job) or [Finding(kind="lacking", summary=_last_line(seen))]
    else:
        _require_evidence(seen, job.header.script, device.label)
        _Doctor(trials, device, diagnosis).treat()
    for finding in diagnosis.findings:
        finding.device = device.label
        finding.remedies.sort(key=lambda remedy: not remedy.verified)
    diagnosis.findings.sort(key=lambda finding: finding.mildness)
    diagnosis.runs = trials.count + seen.is_unsupported
    return diagnosis


def _require_evidence(seen: Examination, script: str, device: str) -> None:
    """A script may well stop at a NaN. Any other failure is its own."""
    if seen.failure and (seen.overflow is None or seen.is_scale_falling):
        raise InputError(f"{script} failed on {device}: {seen.failure}")
    if not seen.ops:
        raise InputError(
            f"{script} ran no op on {device}, so there is nothing to examine. "
            "Ops inside simamp.simulate, or in other processes, do not count."
        )


def _involves_halves(overflow: Finding) -> bool:
    """A NaN that came with the data is no doing of the op that first took it."""
    if overflow.cause == INPUT:
        return False
    takes_halves = any("float16[" in operand.type for operand in overflow.operands)
    return takes_halves or overflow.limit == LIMITS[FLOAT16][0]


def _is_half_overflow(overflow: Finding) -> bool:
    return is_out_of_range(overflow) and _involves_halves(overflow)


def _last_line(seen: Examination) -> str:
    return seen.failure.rpartition("\n")[2].removeprefix("simamp: ")


def _lacking(job: Job) -> list[Finding]:
    with launched(job, Options(keep_going=True)) as launch:
        launch.wait()
        parts = [text.partition(": ") for text in launch.lacks()]
    return [
        Finding(kind="lacking", line=line, summary=what)
        for line, _, what in parts
        if not what.startswith("skipped, ")
    ]


class _Doctor:
    def __init__(self, trials: Trials, device: Device, diagnosis: Diagnosis) -> None:
        self._trials, self._device, self._diagnosis = trials, device, diagnosis
        self._seen = diagnosis.seen

    def treat(self) -> None:
        seen, findings, notes = self._seen, self._diagnosis.findings, self._diagnosis.notes
        if seen.failure:
            notes.append(f"The script then failed: {_last_line(seen)}")
        if overflow := seen.overflow:
            self._treat_overflow(overflow)
        # Steps that were skipped or spoiled say nothing of underflow.
        if any(f.kind in ("overflow", "float32-nan") for f in findings):
            findings[:] = [f for f in findings if f.kind != "underflow"]
        elif seen.skipped:
            steps = ", ".join(map(str, seen.skipped))
            notes.append(f"The scaler skipped steps to lower its scale, as is normal: {steps}.")
        for cause in ("not-found", FALLBACK):
            self._treat_kernels([f for f in findings if f.cause == cause and f.suspects])
        for finding in findings:
            if finding.kind == "underflow":
                finding.remedies = self._for_underflow(finding)
            elif finding.kind == "amp-off":
                finding.remedies = self._for_refusal(finding)
            elif finding.cause == "custom_black_list" and finding.suspects:
                self._try_suggestion(finding)
        if not seen.dtype and not findings:
            notes.append("The script never turned AMP on.")

    def _treatment_of(self, *targets: Finding) -> Treatment:
        return Treatment(self._trials, self._device, targets)

    def _treat_overflow(self, finding: Finding) -> None:
        treatment = self._treatment_of(finding)
        if self._seen.may_be_settling and self._lower_scale_cures(finding, treatment):
            return
        wider = treatment.dtype("bfloat16") if self._seen.dtype else []
        # More bits seldom help an op that is in float32, or whose true result is not finite.
        if not (_is_half_overflow(finding) or wider) and self._blames_the_script(finding):
            return
        if finding.phase != "init" and (ops := treatment.shortest_black_list()):
            finding.remedies = [*treatment.listing(ops), *treatment.float32_layers(ops)]
        finding.remedies += wider
        if finding.phase not in ("init", "forward"):
            finding.remedies += treatment.masters("master_grad")
        if not finding.remedies and self._blames_the_script(finding):
            return
        if finding.cause == UNDEFINED and finding.remedies:
            finding.details.append("Rounding to half precision made the operands invalid.")
        if finding.phase == "forward":
            finding.details.append("This is in the forward pass, so no loss scale cures it.")
        finding.remedies = finding.remedies or [Remedy(change=self._last_resort(finding))]

    def _last_resort(self, finding: Finding) -> str:
        if finding.phase == "init":
            return "Add this weight's layer to decorate's excluded_layers, and run it in float32."
        if self._seen.failure:
            return "Fix the script's error, then run the doctor again."
        if finding.op == Cast.name:
            return "Keep this tensor in float32, or clip it to the limit before the cast."
        return _BY_HAND

    def _lower_scale_cures(self, finding: Finding, treatment: Treatment) -> bool:
        """If so, a dynamic scale will settle, and the finding goes. A fixed one is to blame."""
        if not (remedies := treatment.loss_scale(self._lower_scales(finding))):
            return False
        if self._seen.has_dynamic_scale:
            self._diagnosis.findings.remove(finding)
        else:
            finding.cause, finding.remedies = SCALED, remedies
            finding.details.append("The loss scale is fixed, so the scaler cannot lower it.")
        return True

    def _lower_scales(self, finding: Finding) -> list[float]:
        scale, candidates = self._seen.scales[max(self._seen.skipped)], [1.0]
        if not self._seen.has_dynamic_scale and finding.magnitude and finding.limit:
            fitting = scale_that_fits(scale, finding.magnitude, finding.limit)
            candidates = [fitting, fitting / _FURTHER_CUT, 1.0]
        return [each for each in candidates if 1 <= each < scale]

    def _blames_the_script(self, finding: Finding) -> bool:
        """If a run with AMP off fails too, that joins the findings, since no remedy can pass."""
        plain = self._trials.run(_IN_FLOAT32) if self._seen.dtype else self._seen
        if (found := plain.overflow) is None:
            return False
        is_another = _is_half_overflow(finding) and found.line != finding.line
        if not _involves_halves(found):
            found.kind = "float32-nan"
            found.details.append("This happens in float32 too, so AMP is not the cause.")
            found.remedies = [Remedy(change=_LOOK_ELSEWHERE)]
        elif is_another:
            found.details.append("This happens with AMP off too.")
            found.remedies = [Remedy(change=self._last_resort(found))]
        else:
            return False
        findings = self._diagnosis.findings
        if is_another:
            findings.append(found)
            advice = f"First fix {found.op} at {found.line}, then run the doctor again."
            finding.remedies = [Remedy(change=advice)]
        else:
            findings[findings.index(finding)] = found
        return True

    def _treat_kernels(self, findings: Sequence[Finding]) -> None:
        if not findings:
            return
        treatment = self._treatment_of(*findings)
        ops = {op for finding in findings for op in finding.suspects}
        remedies = treatment.listing(ops) if self._seen.dtype else []
        for other in ("bfloat16", "float16") if self._seen.dtype else ():
            remedies += treatment.dtype(other)
        for finding in findings:
            finding.remedies = list(remedies) or [Remedy(change=_BY_HAND)]

    def _for_underflow(self, finding: Finding) -> list[Remedy]:
        seen, treatment = self._seen, self._treatment_of(finding)
        if finding.cause == "updates":
            advice = Remedy(change="multi_precision=True", where="in the optimizer")
            return treatment.masters("master_weight") or [advice]
        if finding.cause == "unscaling":
            remedies = treatment.masters("master_grad")
        elif seen.scales:
            remedies = treatment.loss_scale(self._higher_scales())
        else:
            remedies = [Remedy(change="Scale the loss, with a paddle.amp.GradScaler.")]
        if seen.dtype:
            remedies += treatment.dtype("bfloat16")
            if not any(r.verified for r in remedies) and (ops := treatment.shortest_black_list()):
                remedies += treatment.listing(ops)
        return remedies or [Remedy(change=_BY_HAND)]

    def _higher_scales(self) -> list[float]:
        """Paddle's default if it fits, and the highest that does."""
        scale, rooms = self._seen.scales[max(self._seen.scales)], self._seen.headroom.by_layer(())
        spare = min(
            (r.gradients_up for r in rooms.values() if r.gradients_up is not None),
            default=_UNMEASURED_ROOM,
        )
        highest = min(scale * 2.0 ** (spare - 1), _HIGHEST_SCALE)
        return [each for each in (min(_USUAL_SCALE, highest), highest) if each > scale]

    def _for_refusal(self, finding: Finding) -> list[Remedy]:
        if self._device.host is None or not (dtypes := self._device.paddle.amp.dtypes):
            return [Remedy(change="Use a card that has AMP, or remove auto_cast.")]
        if finding.cause in dtypes:
            return [Remedy(change="Move the program to the card, with paddle.set_device.")]
        advice = Remedy(change=f'dtype="{dtypes[0]}"', where="in auto_cast, with a GradScaler")
        return self._treatment_of(finding).dtype(dtypes[0]) or [advice]

    def _try_suggestion(self, finding: Finding) -> None:
        """It is verified if the ops that were meant leave half precision."""
        (remedy,) = finding.remedies
        change = {"custom_black_list": sorted(finding.suspects)}
        after = self._trials.run(change)
        in_half = {op for ops in after.half_ops.values() for op in ops}
        is_sound = self._trials.came_as_far(after) and (
            not after.overflow or after.is_scale_falling
        )
        if is_sound and in_half.isdisjoint(finding.suspects):
            remedy.verified, remedy.half_share = True, after.half_share
            remedy.overrides = as_options(change)
