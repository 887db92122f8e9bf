"""Programs that Paddle rejects, but that the first release ran and so still runs."""

import os
import sys
import warnings
from pathlib import Path
from types import FrameType

from simamp.errors import PaddleMismatchWarning
from simamp.strictness import is_strict

_SIMAMP = str(Path(__file__).parent.parent)
_NOT_USERS = ("contextlib", "functools", "importlib", "random", "simamp")


def paddle_rejects(error: Exception) -> None:
    """Raise Paddle's `error` under `--strict`. Otherwise warn at the user's line, and return.

    The warning is simamp's and not Paddle's, so recordings do not show it.
    """
    if is_strict():
        raise error
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and not is_users(frame):
        frame, level = frame.f_back, level + 1
    message = f"Paddle rejects this with {type(error).__name__}: {error}"
    warnings.warn(message, PaddleMismatchWarning, stacklevel=level)


def is_users(frame: FrameType) -> bool:
    """Whether it runs neither simamp's code, nor code borrowed from Paddle, nor Python's glue."""
    return not (
        frame.f_code.co_filename.startswith((_SIMAMP + os.sep, "<frozen"))
        or frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_USERS
    )
