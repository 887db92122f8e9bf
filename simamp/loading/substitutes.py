"""What borrowed code gets in place of four standard modules."""

import atexit
import importlib
import math
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType

from simamp.framework.runtime import warn
from simamp.loading.source import is_within

#: Over twice float64's 53, so that rounding again to float64 all but never errs.
_WORKING_BITS = 120
_FROM_LIBM = (
    "acos",
    "asin",
    "atan",
    "cos",
    "exp",
    "log",
    "log10",
    "log1p",
    "pow",
    "sin",
    "tan",
    "tanh",
)


def _portable(name: str) -> Callable[..., float]:
    """A function of `math`, correctly rounded, where the machine's library may be a bit off."""

    def function(*arguments: float) -> float:
        import mpmath

        estimate: float = getattr(math, name)(*arguments)
        if not estimate or not math.isfinite(estimate) or len(arguments) > 1 + (name == "pow"):
            return estimate
        with mpmath.workprec(_WORKING_BITS):
            return float(getattr(mpmath, name.replace("pow", "power"))(*map(float, arguments)))

    return function


def _import_module(name: str, package: str | None = None) -> ModuleType:
    return importlib.import_module(f"simamp.{name}" if is_within(name, "paddle") else name, package)


def _like(module: ModuleType, **changes: object) -> ModuleType:
    twin = ModuleType(module.__name__)
    vars(twin).update(vars(module), __getattr__=partial(getattr, module), **changes)
    return twin


SUBSTITUTES: Mapping[str, ModuleType] = {
    # Paddle's exit handlers only tidy up its compiled library.
    "atexit": _like(atexit, register=lambda function, *arguments: function),
    # Where real Paddle is installed, `paddle` would otherwise mean that.
    "importlib": _like(importlib, import_module=_import_module),
    "math": _like(math, **{name: _portable(name) for name in _FROM_LIBM}),
    # So that listeners hear Paddle's warnings, as they hear ours.
    "warnings": _like(warnings, warn=warn),
}
