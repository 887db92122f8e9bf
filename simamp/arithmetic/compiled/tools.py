"""Compiling, and looking at the bits of a float inside a kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from simamp.arithmetic.compiled.cache import ForgivingCache
from simamp.arithmetic.formats import Array

# No fast-math: nothing may be fused or reordered.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(**_OPTIONS)(function)
    # Where no folder can be written to, each process compiles for itself.
    with suppress(RuntimeError, OSError):
        compiled._cache = ForgivingCache(function)  # type: ignore[no-untyped-call]
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    return numba.njit(forceinline=True, **_OPTIONS)(function)


def frozen(x: Array) -> Array:
    """Contiguous and read-only, so that one compiled version serves every call."""
    x = np.ascontiguousarray(x).view()
    x.flags.writeable = False
    return x


fma: Any = intrinsic(
    lambda typing_context, a, b, c: (
        numba.float32(*[numba.float32] * 3),
        lambda context, builder, signature, arguments: builder.fma(*arguments),
    )
)


def _reinterpreting(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


bits32 = _reinterpreting(numba.float32, numba.int32)
float32_from = _reinterpreting(numba.int32, numba.float32)
bits64 = _reinterpreting(numba.float64, numba.int64)
float64_from = _reinterpreting(numba.int64, numba.float64)
