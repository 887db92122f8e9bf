"""Writing files so that a killed or failing run leaves the old ones whole."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from simamp.errors import InputError

#: A full disk, a quota, and a limit on a file's size.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def keep_apart(source: Path, output: Path) -> None:
    if os.path.exists(source) and os.path.exists(output) and os.path.samefile(source, output):
        raise InputError(f"{output}: writing this would replace the input. Name another file.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` in one step if the block succeeds."""
    if os.path.isdir(path):
        raise InputError(f"{path}: this is a folder. Name a file.")
    draft = path.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write this file: {error.strerror}.") from None
