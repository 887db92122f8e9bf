"""`simamp check`."""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from msgspec import structs

from simamp.cli.jobs import Batch, Result, source_of
from simamp.cli.selection import Replay, selected
from simamp.device.overrides import Overrides, parse_overrides, with_overrides
from simamp.errors import InputError
from simamp.golden.diff import first_difference
from simamp.golden.format import validate
from simamp.golden.store import device_fields, root_of
from simamp.loading.source import Choice
from simamp.runner.job import Job


def main(options: Namespace) -> int:
    root, source = root_of(options.golden), source_of(options)
    overrides = parse_overrides(options.set)
    replays = selected(options.golden, options.scripts, options.device, options.ranks, overrides)
    jobs = {replay.golden: _job(replay, root, overrides, source) for replay in replays}
    batch = Batch(options.jobs)
    statuses = batch.run(
        "Checking", [partial(_check, batch, path, job) for path, job in jobs.items()]
    )
    failed = f", {statuses.count(2)} failed" if 2 in statuses else ""
    print(f"{statuses.count(0)} equal, {statuses.count(1)} different{failed}")
    return max(statuses)


def _job(replay: Replay, root: Path, overrides: Overrides, source: Choice) -> Job:
    golden, header = replay.golden, replay.header
    validate(golden)
    if "\0" in "".join(
        (
            header.script,
            header.descriptor,
            *header.args,
            *header.switches,
            *header.switches.values(),
        )
    ):
        raise InputError(
            f"{golden}:1: this golden file is damaged: its header holds a NUL. Record it again."
        )
    script = Path(os.path.realpath(root / header.script))
    if not script.is_relative_to(root):
        raise InputError(
            f"{golden}: its script {header.script} lies outside {root}, the folder that holds the "
            "golden folder, so it was not run. Move the script inside, and record it again."
        )
    if not os.path.isfile(script):
        raise InputError(
            f"{golden}: its script {header.script} is gone. Restore it, or delete this recording."
        )
    try:
        device = with_overrides(replay.device(root), overrides)
    except InputError as error:
        raise InputError(f"{golden}: {error}") from None
    now = structs.replace(header, paddle_source="", **device_fields(device, root))
    return Job(
        header=now,
        root=str(root),
        script=header.script,
        folder=str(root),
        source=source,
    )


def _check(batch: Batch, golden: Path, job: Job) -> Result:
    with batch.recorded(job) as launch:
        difference = first_difference(golden, launch.recording())
    return (
        Result(1, f"DIFFERENT {golden}\n{difference}") if difference else Result(0, f"ok {golden}")
    )
