"""Importing optional packages."""

from importlib import import_module
from types import ModuleType

__all__ = ["try_import"]


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    # Where real Paddle is installed, `paddle` would otherwise mean that.
    is_paddles = module_name.partition(".")[0] == "paddle"
    try:
        return import_module(f"simamp.{module_name}" if is_paddles else module_name)
    except ImportError:
        raise ImportError(
            err_msg or f"Failed importing {module_name}. Install it with pip."
        ) from None
