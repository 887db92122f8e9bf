"""The ops: one module for each family, and one declaration for each op.

Importing the package imports them all, so that `OPS`, the registry, is whole.
"""

from importlib import import_module
from pkgutil import iter_modules

from simamp.engine.registry import OPS

__all__ = ["OPS"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
