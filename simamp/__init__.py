"""Simulated devices for testing PaddlePaddle's automatic mixed precision."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any

from simamp.errors import InputError, PaddleMismatchWarning, UnsupportedError

if TYPE_CHECKING:
    from simamp.engine.machine import simulate
    from simamp.engine.witness import mma, unrecorded
    from simamp.faults import inject
    from simamp.runner.api import run_ranks

__all__ = [
    "InputError",
    "PaddleMismatchWarning",
    "UnsupportedError",
    "inject",
    "mma",
    "run_ranks",
    "simulate",
    "unrecorded",
]

# Imported on first use, so that the command line and test runs that never simulate stay light.
_HOMES = {
    "inject": "simamp.faults",
    "mma": "simamp.engine.witness",
    "run_ranks": "simamp.runner.api",
    "simulate": "simamp.engine.machine",
    "unrecorded": "simamp.engine.witness",
}


class _PaddleFinder:
    """Hands the modules of `simamp.paddle` to their finder, which is imported only then."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not f"{name}.".startswith("simamp.paddle."):
            return None
        return import_module("simamp.loading.finder").FINDER.find_spec(name, path)


sys.meta_path.insert(0, _PaddleFinder)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simamp' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
