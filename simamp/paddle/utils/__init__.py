"""Small helpers."""

from importlib import import_module
from types import ModuleType

from simamp.paddle.base import unique_name as unique_name
from simamp.paddle.utils import download as download


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return import_module(module_name)
    except ImportError:
        raise ImportError(
            err_msg or f"Failed importing {module_name}. Install it with pip."
        ) from None
