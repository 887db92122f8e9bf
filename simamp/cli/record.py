"""`simamp record`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from simamp.cli.jobs import Batch, Result, chosen_devices, new_job
from simamp.errors import InputError
from simamp.golden.diff import first_difference
from simamp.golden.format import read_header
from simamp.golden.store import install, script_file
from simamp.runner.job import Job
from simamp.runner.trail import partings


def main(options: Namespace) -> int:
    if not options.scripts:
        raise InputError(
            "nothing to record. Name a script, as in `simamp record train.py --device all`."
        )
    root, devices = options.golden.absolute().parent.resolve(), chosen_devices(options)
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
    batch = Batch(options.jobs)
    return max(
        batch.run("Recording", [partial(_record, batch, *claim) for claim in claims.values()])
    )


def _owner(golden: Path, root: Path) -> str | None:
    """The script or test that an existing file belongs to, unless that script is gone."""
    try:
        header = read_header(golden)
    except InputError:
        return None
    return header.test or (header.script if (root / header.script).is_file() else None)


def _require_unclaimed(golden: Path, job: Job, owner: str | None) -> None:
    if owner not in (None, job.header.script):
        raise InputError(
            f"{job.header.script} and {owner} both claim {golden}. Rename one, "
            "or use another --golden folder."
        )


def _record(batch: Batch, golden: Path, job: Job) -> Result:
    header = job.header
    with batch.recorded(job) as first, batch.recorded(job) as second:
        recording = first.recording()
        if difference := first_difference(recording, second.recording()):
            trails = zip(first.trails(), second.trails(), strict=True)
            causes = dict.fromkeys(cause for pair in trails for cause in partings(*pair))
            raise InputError(
                f"{header.script} gave two different runs on {header.device}, "
                "so it was not recorded. "
                "Seed whatever it draws from, or pass --pin-entropy, and keep the time out of its "
                "tensors.\n"
                + "".join(f"{cause}\n" for cause in causes)
                + difference.replace(str(recording), "first run")
            )
        install(recording, golden)
        notes = first.notes()
    if header.script.startswith("../"):
        notes.add(f"`simamp check` will refuse this script, since it lies outside {job.root}.")
    return Result(
        0, "\n".join([f"recorded {golden}", *(f"  warning: {note}" for note in sorted(notes))])
    )
