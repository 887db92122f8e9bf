"""`simamp record --again`: the jobs that bring a golden folder to the latest revision."""

import re
from argparse import Namespace
from functools import partial
from pathlib import Path

from msgspec import structs

from simamp.cli.jobs import source_of
from simamp.cli.selection import recordings_in
from simamp.device import Device
from simamp.errors import InputError
from simamp.golden.coverage import EVERYTHING
from simamp.golden.format import Form, Header
from simamp.golden.store import is_of_script, recorded_device, root_of
from simamp.runner.job import Job, require_script
from simamp.runner.replay import replay_job


def renewals(options: Namespace) -> list[tuple[Path, Job, Form]]:
    """Each golden file of the named scripts, or of all, with the job and the form that renew it."""
    _refuse_settings(options)
    root, source = root_of(options.golden), source_of(options)
    plans = []
    for golden, old in _chosen(options.golden, options.scripts).items():
        header = structs.replace(old, covers=EVERYTHING, nested={})
        job = replay_job(golden, header, partial(_device, golden, old, root), root, source)
        plans.append((golden, job, old.form))
    return plans


def _refuse_settings(options: Namespace) -> None:
    given = {
        "--device": options.device,
        "--set": options.set,
        "--seed": options.seed,
        "--pin-entropy": options.pin_entropy,
        "--ranks": options.ranks,
        "--tensors": options.tensors,
        "--casts-only": options.form == "casts",
        "--compact": options.form == "compact",
        "the arguments after --": options.args,
    }
    if names := [name for name, value in given.items() if value]:
        raise InputError(
            f"--again takes every setting from the recordings. Leave out {', '.join(names)}."
        )


def _chosen(folder: Path, scripts: list[Path]) -> dict[Path, Header]:
    found = dict(recordings_in(folder, {script.stem for script in scripts}))
    chosen = {} if scripts else found
    for script in scripts:
        require_script(script)
        own = {path: h for path, h in found.items() if is_of_script(h, script, root_of(folder))}
        if not own:
            raise InputError(f"{folder} holds no recording of {script}. Leave out --again.")
        chosen |= own
    if not chosen:
        raise InputError(
            f"nothing to record again: {folder} holds no recording of a script. "
            "Correct --golden, or renew those of tests with `pytest --simamp-update`."
        )
    return chosen


def _device(golden: Path, header: Header, root: Path) -> Device:
    if not _is_held_at_its_revision(golden, header):
        header = structs.replace(header, revisions={})
    return recorded_device(header, root)


def _is_held_at_its_revision(golden: Path, header: Header) -> bool:
    """Revisions that were recorded side by side, as `a100` and `a100@2`, stay what they are."""
    name = header.device.partition("@")[0]
    unmarked = golden.stem.partition("~")[0]
    overrides = "".join(unmarked.partition("+")[1:])
    stems = (path.stem.partition("~")[0] for path in golden.parent.glob("*@*.jsonl"))
    return any(re.fullmatch(rf"{re.escape(name)}@\d+{re.escape(overrides)}", s) for s in stems)
