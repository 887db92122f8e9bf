"""Telling whether a job failed for lack of room."""

import errno
import os
import resource
import shutil
from pathlib import Path

from simamp.files import NO_ROOM


def shortage_in(scratch: Path, output: str) -> int | None:
    """The error number, if a job failed for lack of room. Its log may then be cut short too."""
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    if any(0 <= limit <= file.stat().st_size for file in scratch.iterdir() if file.is_file()):
        return errno.EFBIG
    if not shutil.disk_usage(scratch).free:
        return errno.ENOSPC
    last_line = output.rpartition("\n")[2]
    return next((n for n in NO_ROOM if last_line == f"OSError: {OSError(n, os.strerror(n))}"), None)
