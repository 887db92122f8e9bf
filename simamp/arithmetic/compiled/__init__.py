"""Compiled twins of the busiest numpy kernels. They give the same bits, and need numba."""

import os
from functools import cache
from importlib import import_module

from simamp.arithmetic.compiled.interface import CompiledKernels
from simamp.errors import InputError


def compiled_kernels(is_large: bool) -> CompiledKernels | None:
    """The compiled kernels, or None if numpy should do the work.

    Importing numba takes longer than a whole small script, so that waits for a large array.
    """
    choice = os.environ.get("SIMAMP_KERNELS", "").lower()
    if choice not in ("", "numpy", "numba"):
        raise InputError(
            f"SIMAMP_KERNELS is {choice!r}. Set it to numpy or numba, or leave it unset."
        )
    if choice == "numpy" or not (choice or is_large or _load.cache_info().currsize):
        return None
    if choice and _load() is None:
        raise InputError(
            "SIMAMP_KERNELS is numba, which is not installed, is broken, or is turned off by "
            "NUMBA_DISABLE_JIT. Install simamp[fast], or unset one of the two."
        )
    return _load()


@cache
def _load() -> CompiledKernels | None:
    try:
        numba = import_module("numba")
    except Exception:  # Also one that does not fit this numpy, or cannot load its LLVM.
        return None
    if numba.config.DISABLE_JIT:
        return None
    from simamp.arithmetic.compiled import kernels

    return kernels
