"""`simamp compare`."""

import json
import math
import sys
from argparse import Namespace
from typing import Any

import msgspec
from msgspec import structs

from simamp.cli.jobs import new_job
from simamp.compare.analysis import Comparison
from simamp.compare.ending import FLOAT32_RUN
from simamp.compare.page import page
from simamp.compare.report import Report
from simamp.compare.repro import save_repro
from simamp.compare.sides import pieces_of
from simamp.compare.text import text
from simamp.device import Device, select_devices, told_apart
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.errors import InputError
from simamp.files import keep_apart, replacing
from simamp.runner.job import Job


def main(options: Namespace) -> int:
    if options.html:
        keep_apart(options.script, options.html)
    names, devices = _sides(options)
    first, second = (new_job(options.script, device, options) for device in devices)
    if options.amp_off:
        second = _with_built_in_amp(second)
    comparison = Comparison(str(options.script), names, devices)
    with pieces_of(first) as ours, pieces_of(second) as theirs:
        report = comparison.run(ours, theirs)
    if comparison.needs_yardstick and not options.no_yardstick:
        job = new_job(options.script, with_overrides(devices[0], FLOAT32_RUN), options)
        with pieces_of(_with_built_in_amp(job)) as pieces:
            comparison.measure_against(pieces)
    print(_json(report) if options.json else text(report))
    if options.html:
        with replacing(options.html) as file:
            file.write(page(report).encode("utf-8", "replace"))
    if options.save_repro and comparison.parting:
        save_repro(comparison.parting, names, options.save_repro)
    elif options.save_repro:
        print("simamp: no op differs, so there is no repro to save.", file=sys.stderr)
    return 0 if report.equal else 1


def _sides(options: Namespace) -> tuple[tuple[str, str], tuple[Device, Device]]:
    """Changes go to the second side, which is the first device again if only one is named."""
    named = [device for spec in options.device for device in select_devices([spec])]
    devices = told_apart(named) or select_devices([])
    overrides = parse_overrides(options.set)
    changes = [*options.set, *["AMP off"] * options.amp_off]
    if len(devices) > 2 or (len(devices) == 1 and not changes):
        raise InputError(
            "compare needs two sides: give --device twice, or once with --set or --amp-off."
        )
    if options.amp_off:
        overrides |= {"amp.enable": False, "paddle.amp.dtypes": []}
    second = devices[-1].label + (f" ({', '.join(changes)})" if changes else "")
    return (devices[0].label, second), (devices[0], with_overrides(devices[-1], overrides))


def _with_built_in_amp(job: Job) -> Job:
    """Only simamp's own `paddle.amp` can be turned off from outside the script."""
    return structs.replace(job, source=job.source.with_built_in_amp())


def _json(report: Report) -> str:
    return json.dumps(_finite(msgspec.to_builtins(report) | {"verdict": report.verdict}), indent=1)


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they become text, as in golden files."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
