"""Simulated devices for testing PaddlePaddle's automatic mixed precision."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simamp.device.products import mma
    from simamp.engine.machine import simulate

__all__ = ["mma", "simulate"]

# Imported on first use, so that the command line and test runs that never simulate stay light.
_HOMES = {"mma": "simamp.device.products", "simulate": "simamp.engine.machine"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simamp' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
