"""Putting any exception into a line for the user."""

import os
import traceback

from simamp.errors import InputError, UnsupportedError
from simamp.files import NO_ROOM


def explained(error: Exception) -> str:
    if isinstance(error, InputError | UnsupportedError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory."
    if isinstance(error, OSError):
        return _of_system(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    message = " ".join(str(error).split())
    return f"unexpected {type(error).__name__} at {place.filename}:{place.lineno}: {message}"


def _of_system(error: OSError) -> str:
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the current folder has been deleted. Change to one that exists."
    reason = error.strerror or str(error)
    if error.filename:
        return f"{error.filename}: {reason}."
    if error.errno in NO_ROOM:
        return f"cannot write the output or a temporary file: {reason}."
    return f"{reason}."
