"""One row for each way of calling an op, in a module for each family.

In a row, `p` is simamp's paddle or the real one. A new module in this folder is found by itself.
"""

from importlib import import_module
from pkgutil import iter_modules

from tests.ops.samples.table import MISUSES, SAMPLES, Sample, samples_for, weighted_total

__all__ = ["MISUSES", "SAMPLES", "Sample", "samples_for", "weighted_total"]

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
