"""`simamp check`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from msgspec import structs

from simamp.cli.jobs import Batch, Result, source_of
from simamp.device import Device, select_devices
from simamp.device.overrides import Overrides, parse_overrides, with_overrides
from simamp.errors import InputError
from simamp.golden.diff import first_difference
from simamp.golden.format import Header, read_header, validate
from simamp.golden.store import device_of_file, recorded_device, relative
from simamp.loading.source import Choice
from simamp.runner.job import Job


def main(options: Namespace) -> int:
    root = options.golden.absolute().parent.resolve()
    overrides = parse_overrides(options.set)
    recordings = _selected(options, root)
    # Recordings that were made with these overrides, or else the others, to see what they change.
    recordings = {
        path: h for path, h in recordings.items() if overrides and h.overrides == overrides
    } or recordings
    source = source_of(options)
    jobs = {
        path: _job(path, header, root, overrides, source) for path, header in recordings.items()
    }
    batch = Batch(options.jobs)
    statuses = batch.run(
        "Checking", [partial(_check, batch, path, job) for path, job in jobs.items()]
    )
    failed = f", {statuses.count(2)} failed" if 2 in statuses else ""
    print(f"{statuses.count(0)} equal, {statuses.count(1)} different{failed}")
    return max(statuses)


def _selected(options: Namespace, root: Path) -> dict[Path, Header]:
    """Scripts' recordings lie one folder down. Tests' lie deeper, and are pytest's to check."""
    scripts = {relative(script, root): script for script in options.scripts}
    named = [
        name for spec in options.device for name in spec.split(",") if name.strip().lower() != "all"
    ]
    devices = select_devices(options.device) if named else []
    stems = {script.stem for script in options.scripts}
    paths = [
        path
        for path in sorted(options.golden.glob("*/*.jsonl"))
        if not stems or path.parent.name in stems
    ]
    paths = [path for path in paths if not devices or any(_is_of(d, path, root) for d in devices)]
    found = {path: header for path in paths if not (header := read_header(path)).test}
    found = {
        path: header for path, header in found.items() if not scripts or header.script in scripts
    }
    found = {
        path: header for path, header in found.items() if options.ranks in (None, header.ranks)
    }

    missing = [
        str(script)
        for name, script in scripts.items()
        if all(h.script != name for h in found.values())
    ]
    if named and len(named) == sum(len(spec.split(",")) for spec in options.device):
        missing += sorted(
            device.full_name if device.pinned else device.name
            for device in devices
            if not any(_is_of(device, path, root) for path in found)
        )
    if missing or not found:
        subject = f" of {', '.join(missing)}" if missing else ""
        raise InputError(
            f"nothing to check: {options.golden} holds no matching recording{subject}. "
            "Make one with `simamp record SCRIPT --device D`."
        )
    return found


def _is_of(device: Device, golden: Path, root: Path) -> bool:
    """A bare name selects the recordings of every revision."""
    if golden.stem.partition("+")[0].partition("@")[0] != device.name:
        return False
    recorded = device_of_file(golden, root) if device.pinned else None
    return recorded is None or recorded.revision == device.revision


def _job(golden: Path, header: Header, root: Path, overrides: Overrides, source: Choice) -> Job:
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
    script = (root / header.script).resolve()
    if not script.is_relative_to(root):
        raise InputError(
            f"{golden}: its script {header.script} lies outside {root}, the folder that holds the "
            "golden folder, so it was not run. Move the script inside, and record it again."
        )
    if not script.is_file():
        raise InputError(
            f"{golden}: its script {header.script} is gone. Restore it, or delete this recording."
        )
    try:
        device = with_overrides(recorded_device(header, root), overrides)
    except InputError as error:
        raise InputError(f"{golden}: {error}") from None
    now = structs.replace(
        header, paddle_source="", descriptor_digest=device.digest, overrides=dict(device.overrides)
    )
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
