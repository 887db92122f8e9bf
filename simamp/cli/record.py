"""`simamp record`."""

import filecmp
import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from simamp.cli.jobs import Batch, Result, chosen_devices, new_job
from simamp.cli.renewal import renewals
from simamp.errors import InputError
from simamp.golden.diff import Difference, compare
from simamp.golden.format import Form, Header, read_events, read_header
from simamp.golden.forms import reduce
from simamp.golden.store import header_of, install, is_same_file, root_of, script_file
from simamp.golden.tensors import tensors_path
from simamp.runner.job import Job
from simamp.runner.launch import Launch
from simamp.runner.trail import partings

#: The header's fields that are worth a new file even if the events are the same.
_SETTINGS = ("form", "tensors", "script", "device", "descriptor", "revisions", "overrides")


def main(options: Namespace) -> int:
    plans = renewals(options) if options.again else _new_recordings(options)
    batch = Batch(options.jobs, [job for _, job, _ in plans])
    tasks = [partial(_record, batch, *plan) for plan in plans]
    return max(result.status for result in batch.run("Recording", tasks))


def _new_recordings(options: Namespace) -> list[tuple[Path, Job, Form]]:
    if not options.scripts:
        raise InputError(
            "nothing to record. Name a script, as in `simamp record train.py --device all`, "
            "or renew the existing recordings with --again."
        )
    root, devices = root_of(options.golden), chosen_devices(options)
    claims: dict[str, tuple[Path, Job]] = {}
    for script in options.scripts:
        for device in devices:
            job, folder = new_job(script, device, options, root), options.golden / script.stem
            golden = script_file(job.header, device, folder, root)
            # Without regard to case, as on some file systems.
            rival = claims.setdefault(str(golden).lower(), (golden, job))[1].header.script
            _require_unclaimed(
                golden, job, rival if rival != job.header.script else _owner(golden, root)
            )
    return [(golden, job, options.form) for golden, job in claims.values()]


def _owner(golden: Path, root: Path) -> str | None:
    """The script or test that an existing file belongs to, unless that script is gone."""
    if (header := header_of(golden)) is None:
        return None
    return header.test or (header.script if os.path.isfile(root / header.script) else None)


def _require_unclaimed(golden: Path, job: Job, owner: str | None) -> None:
    script = job.header.script
    if owner is not None and not is_same_file(Path(job.root, owner), Path(job.root, script)):
        raise InputError(
            f"{script} and {owner} both claim {golden}. Rename one, or use another --golden folder."
        )


def _record(batch: Batch, golden: Path, job: Job, form: Form) -> Result:
    with batch.recorded(job) as first, batch.recorded(job, again=True) as second:
        recording = reduce(first.recording(), form)
        if difference := compare(recording, reduce(second.recording(), form)):
            raise _unrepeatable(job.header, first, second, difference)
        changes = _changes(golden, recording) if os.path.lexists(golden) else None
        if changes == []:
            lines = [f"unchanged {golden}"]
        else:
            install(recording, golden)
            lines = [f"recorded {golden}", *(f"  {change}" for change in changes or ())]
        notes = first.notes()
    if not Path(job.root, job.header.script).resolve().is_relative_to(job.root):
        notes.add(f"`simamp check` will refuse this script, since it lies outside {job.root}.")
    return Result(0, "\n".join([*lines, *(f"  warning: {note}" for note in sorted(notes))]))


def _unrepeatable(
    header: Header, first: Launch, second: Launch, difference: Difference
) -> InputError:
    trails = zip(first.files(".trail"), second.files(".trail"), strict=True)
    causes = dict.fromkeys(cause for pair in trails for cause in partings(*pair))
    return InputError(
        f"{header.script} gave two different runs on {header.device}, so it was not recorded. "
        "Seed whatever it draws from, or pass --pin-entropy, and keep the time out of its "
        "tensors.\n"
        + "".join(f"{cause}\n" for cause in causes)
        + str(difference.first).replace(difference.first.file, "first run")
    )


def _changes(golden: Path, recording: Path) -> list[str]:
    """Why the golden file must be written anew. With no reason, it still serves."""
    try:
        old, new = read_header(golden), read_header(recording)
        changes = [
            f"{field}: {getattr(new, field)}, not {getattr(old, field)}"
            for field in _SETTINGS
            if getattr(new, field) != getattr(old, field)
        ]
        if old.form == new.form and (difference := compare(golden, recording)):
            return [*changes, difference.summary]
    except InputError:
        return ["the old file could not be read"]
    if old.covers != new.covers and new.form == "full" and _has_threads(recording):
        # Under the old header, a replay would let them share their state.
        changes.append("it now covers the script's threads")
    if not changes and new.tensors and not _has_tensors_of(golden, recording):
        return ["its tensors were missing or damaged"]
    return changes


def _has_threads(recording: Path) -> bool:
    return any(line.thread for _, line in read_events(recording))


def _has_tensors_of(golden: Path, recording: Path) -> bool:
    old, new = tensors_path(golden), tensors_path(recording)
    return old.is_file() and filecmp.cmp(old, new, shallow=False)
