"""From a first run's findings to the doctor's verdict: which are real, and what cures each."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from simamp.arithmetic.formats import FLOAT16, LIMITS
from simamp.device import Device
from simamp.doctor.examination import Examination
from simamp.doctor.findings import FALLBACK, Finding, Remedy
from simamp.doctor.overflow import SCALED, UNDEFINED
from simamp.doctor.remedies import Treatment, Trials, as_options, scale_that_fits
from simamp.errors import InputError
from simamp.runner.job import Job
from simamp.runner.launch import Options, launched

_IN_FLOAT32 = {"enable": False}
_USUAL_SCALE = 65536.0
_BY_HAND = "Cast its operands to float32 yourself: AMP's settings do not reach this op."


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
    seen = trials.run({}, is_thorough=True)
    diagnosis = Diagnosis(device.label, seen, list(seen.findings))
    if seen.is_unsupported:
        tell("run 2: going on past what simamp lacks")
        diagnosis.findings += _lacking(job) or [Finding(kind="lacking", summary=_last_line(seen))]
    elif seen.failure and not any(f.kind == "overflow" for f in seen.findings):
        raise InputError(f"{job.header.script} failed on {device.label}: {seen.failure}")
    elif not seen.ops:
        raise InputError(
            f"{job.header.script} ran no op on {device.label}, so there is nothing to examine. "
            "Ops inside simamp.simulate, or in other processes, do not count."
        )
    elif seen.failure:
        diagnosis.notes.append(f"The script then failed: {_last_line(seen)}")
    if seen.failure:  # The ops that it never came to are no reason to change a list.
        diagnosis.findings = [f for f in diagnosis.findings if f.kind != "unused-list-entry"]
    if not seen.is_unsupported:
        _Doctor(trials, device, diagnosis).treat()
    for finding in diagnosis.findings:
        finding.device = device.label
        finding.remedies.sort(key=lambda remedy: not remedy.verified)
    diagnosis.findings.sort(key=lambda finding: finding.mildness)
    diagnosis.runs = trials.count + seen.is_unsupported
    return diagnosis


def _involves_halves(overflow: Finding) -> bool:
    takes_halves = any("float16[" in operand.type for operand in overflow.operands)
    return takes_halves or overflow.limit == LIMITS[FLOAT16][0]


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
        if overflow := seen.overflow:
            self._treat_overflow(overflow)
        if overflow in findings:  # Steps that were skipped or spoiled say nothing of underflow.
            findings[:] = [f for f in findings if f.kind != "underflow"]
        elif seen.skipped:
            steps = ", ".join(map(str, seen.skipped))
            notes.append(f"The loss scale is settling, which is no fault. Skipped steps: {steps}.")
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

    def _for(self, *targets: Finding) -> Treatment:
        return Treatment(self._trials, self._device, self._seen, targets)

    def _treat_overflow(self, finding: Finding) -> None:
        seen, treatment = self._seen, self._for(finding)
        if seen.may_be_settling and (remedies := treatment.loss_scale(self._lower_scales(finding))):
            if seen.has_dynamic_scale:
                self._diagnosis.findings.remove(finding)
                return
            finding.cause, finding.remedies = SCALED, remedies
            finding.details.append("The loss scale is fixed, so it cannot settle.")
            return
        # More bits seldom help an op that is in float32, or whose true result is not finite.
        is_doubtful = finding.limit is None or not _involves_halves(finding)
        wider = treatment.dtype("bfloat16") if seen.dtype else []
        if is_doubtful and not wider and self._is_in_float32_too(finding):
            return
        if ops := treatment.shortest_black_list():
            finding.remedies = [*treatment.listing(ops), *treatment.float32_layers(ops)]
        finding.remedies += wider
        if finding.phase != "forward":
            finding.remedies += treatment.masters("master_grad")
        if not finding.remedies and self._is_in_float32_too(finding):
            return
        if finding.cause == UNDEFINED and finding.remedies:
            finding.details.append("Half precision has rounded its operands to that point.")
        if finding.phase == "forward":
            finding.details.append("This is in the forward pass, so no loss scale cures it.")
        finding.remedies = finding.remedies or [Remedy(change=_BY_HAND)]

    def _lower_scales(self, finding: Finding) -> list[float]:
        scale = self._seen.scales[max(self._seen.skipped)]
        if self._seen.has_dynamic_scale or not finding.magnitude or not finding.limit:
            return [1.0] * (scale > 1)
        fitting = scale_that_fits(scale, finding.magnitude, finding.limit)
        return [each for each in (fitting, fitting / 16, 1.0) if 1 <= each < scale]

    def _is_in_float32_too(self, finding: Finding) -> bool:
        """If so, the finding becomes that of the run in float32."""
        plain = self._trials.run(_IN_FLOAT32) if self._seen.dtype else self._seen
        found = plain.overflow
        if found is None or _involves_halves(found):
            return False
        found.kind = "float32-nan"
        found.details.append("This happens in float32 too, so AMP is not to blame.")
        found.remedies = [
            Remedy(change="Check this op's operands, the data and the learning rate.")
        ]
        findings = self._diagnosis.findings
        findings[:] = [found, *(f for f in findings if f is not finding and f.kind != "underflow")]
        return True

    def _treat_kernels(self, findings: Sequence[Finding]) -> None:
        if not findings:
            return
        treatment = self._for(*findings)
        ops = {op for finding in findings for op in finding.suspects}
        remedies = treatment.listing(ops) if self._seen.dtype else []
        for other in ("bfloat16", "float16") if self._seen.dtype else ():
            remedies += treatment.dtype(other)
        for finding in findings:
            finding.remedies = list(remedies) or [Remedy(change=_BY_HAND)]

    def _for_underflow(self, finding: Finding) -> list[Remedy]:
        seen, treatment = self._seen, self._for(finding)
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
            (r.gradients_up for r in rooms.values() if r.gradients_up is not None), default=30
        )
        highest = min(scale * 2.0 ** (spare - 1), 2.0**64)
        return [each for each in (min(_USUAL_SCALE, highest), highest) if each > scale]

    def _for_refusal(self, finding: Finding) -> list[Remedy]:
        if self._device.host is None or not (dtypes := self._device.paddle.amp.dtypes):
            return [Remedy(change="Use a card that has AMP, or remove auto_cast.")]
        if finding.cause in dtypes:
            return [Remedy(change="Move the program to the card, with paddle.set_device.")]
        advice = Remedy(change=f'dtype="{dtypes[0]}"', where="in auto_cast, with a GradScaler")
        return self._for(finding).dtype(dtypes[0]) or [advice]

    def _try_suggestion(self, finding: Finding) -> None:
        """It is verified if the ops that were meant leave half precision."""
        (remedy,) = finding.remedies
        change = {"custom_black_list": sorted(finding.suspects)}
        after = self._trials.run(change)
        in_half = {op for ops in after.half_ops.values() for op in ops}
        if not after.failure and after.overflow is None and in_half.isdisjoint(finding.suspects):
            remedy.verified, remedy.half_share = True, after.half_share
            remedy.overrides = as_options(change)
