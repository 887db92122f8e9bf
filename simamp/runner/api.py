"""Running a script from a test."""

import os
from collections.abc import Sequence
from pathlib import Path

from simamp.device import device_or_default
from simamp.golden.store import new_header, switches_in
from simamp.loading.finder import FINDER
from simamp.runner.job import Job
from simamp.runner.launch import Options, launched


def run_ranks(
    script: str | os.PathLike[str],
    ranks: int = 2,
    *,
    device: str | os.PathLike[str] | None = None,
    args: Sequence[str] = (),
    seed: int = 0,
) -> list[str]:
    """Run `script` as so many ranks, and give what each printed.

    Raises `InputError`, naming the rank, if one fails or if their collective calls disagree.
    """
    here, found = Path.cwd(), device_or_default(device)
    settings = {
        "args": tuple(args),
        "seed": seed,
        "ranks": ranks,
        "switches": switches_in(os.environ),
    }
    header = new_header(found, here, script=os.fspath(script), **settings)
    source = FINDER.borrower.source.choice
    job = Job(header=header, root=str(here), script=header.script, folder=str(here), source=source)
    with launched(job, Options()) as launch:
        launch.finish()
        return [launch.output_of(rank) for rank in range(ranks)]
