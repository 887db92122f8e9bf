"""`simamp doctor`."""

import sys
from argparse import Namespace
from functools import partial

import msgspec

from simamp.cli.jobs import chosen_devices, new_job
from simamp.doctor.diagnosis import Diagnosis, diagnose
from simamp.doctor.page import page
from simamp.doctor.text import report
from simamp.files import keep_apart, replacing


def main(options: Namespace) -> int:
    options.pin_entropy = True  # Or a run with a remedy would see other data.
    script, diagnoses = str(options.script), list[Diagnosis]()
    if options.html:
        keep_apart(options.script, options.html)
    jobs = [
        (device, new_job(options.script, device, options)) for device in chosen_devices(options)
    ]
    for device, job in jobs:
        diagnosis = diagnose(job, device, options.steps, partial(_tell, device.label))
        if not options.json:
            print(*[""] * bool(diagnoses), *report(script, diagnosis), sep="\n", flush=True)
        diagnoses.append(diagnosis)
    if options.json:
        print(msgspec.json.format(msgspec.json.encode(_as_json(diagnoses)), indent=1).decode())
    if options.html:
        with replacing(options.html) as file:
            file.write(page(script, diagnoses).encode("utf-8", "replace"))
    return 1 if any(diagnosis.findings for diagnosis in diagnoses) else 0


def _tell(device: str, progress: str) -> None:
    print(f"simamp: {device}, {progress}", file=sys.stderr, flush=True)


def _as_json(diagnoses: list[Diagnosis]) -> dict[str, object]:
    findings = [finding for diagnosis in diagnoses for finding in diagnosis.findings]
    return {
        "findings": sorted(findings, key=lambda finding: finding.mildness),
        "devices": {
            each.device: {
                "steps": each.seen.steps,
                "runs": each.runs,
                "skipped_steps": each.seen.skipped,
                "half_share": each.seen.half_share,
                "notes": each.notes,
                "headroom": each.seen.headroom.by_layer(each.seen.skipped),
            }
            for each in diagnoses
        },
    }
