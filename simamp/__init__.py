"""Simulated devices for testing PaddlePaddle's automatic mixed precision."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from simamp.errors import InputError, UnsupportedError
from simamp.loading.finder import FINDER

if TYPE_CHECKING:
    from simamp.device.products import mma
    from simamp.engine.machine import simulate
    from simamp.faults import inject
    from simamp.runner.api import run_ranks

__all__ = ["InputError", "UnsupportedError", "inject", "mma", "run_ranks", "simulate"]

# Imported on first use, so that the command line and test runs that never simulate stay light.
_HOMES = {
    "inject": "simamp.faults",
    "mma": "simamp.device.products",
    "run_ranks": "simamp.runner.api",
    "simulate": "simamp.engine.machine",
}

sys.meta_path.insert(0, FINDER)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simamp' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
