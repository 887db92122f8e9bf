"""What a script's processes are told."""

import os

from msgspec import Struct

from simamp.errors import InputError
from simamp.golden.format import Header
from simamp.loading.source import Choice


class Job(Struct, kw_only=True):
    #: Gives the device, the seed, the arguments, the ranks and the switches.
    header: Header
    #: What the header's paths are relative to.
    root: str
    script: str
    #: Where the script runs.
    folder: str
    source: Choice = Choice()
    #: Whoever started it answers for it to any recording that is under way there.
    is_nested: bool = False
    #: Strict, even if whoever started it is not.
    is_strict: bool = False


class Assignment(Struct):
    """One rank's part in a job."""

    job: Job
    rank: int
    #: Where to record, if at all.
    recording: str = ""
    #: Where to list what the script lacks, if it is to keep going.
    lacks: str = ""
    #: Where to count the ops by their evidence, if at all.
    evidence: str = ""
    #: Inherited file descriptors: for collective calls, and for sending whole events.
    hub: int | None = None
    stream: int | None = None


def require_script(script: str | os.PathLike[str]) -> None:
    if not os.path.isfile(script):
        raise InputError(f"{script}: there is no such script. Check the path.")
