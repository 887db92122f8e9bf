"""Running a recorded script again, for `simamp check` and for pytest alike."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from simamp.device import Device
from simamp.errors import InputError
from simamp.golden.format import Header, validate
from simamp.golden.forms import full_header
from simamp.golden.store import device_fields
from simamp.loading.source import Choice
from simamp.runner.job import Job


def replay_job(
    golden: Path, header: Header, find_device: Callable[[], Device], root: Path, source: Choice
) -> Job:
    """The job that a golden file describes. Its device is sought only if the file is sound."""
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
        device = find_device()
    except InputError as error:
        raise InputError(f"{golden}: {error}") from None
    now = structs.replace(full_header(header), paddle_source="", **device_fields(device, root))
    return Job(
        header=now,
        root=str(root),
        script=header.script,
        folder=str(root),
        source=source,
    )
