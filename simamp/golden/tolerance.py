"""How far values may move. Nothing here lets one turn into an infinity or a NaN, or back."""

import math
from dataclasses import dataclass

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array, ulp_distance
from simamp.arithmetic.rounding import widen
from simamp.errors import InputError


@dataclass(frozen=True)
class Tolerance:
    """A float passes if it is within `ulps`, or within `atol + rtol * abs(expected)`."""

    #: Compare no values, but only how many are not finite.
    dtypes_only: bool = False
    ulps: int = 0
    rtol: float = 0.0
    atol: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.ulps, int) or self.ulps < 0:
            raise InputError(f"tolerance: give a whole number of ULPs, not {self.ulps!r}.")
        for name, bound in (("rtol", self.rtol), ("atol", self.atol)):
            if not isinstance(bound, int | float | np.floating) or not 0 <= bound < math.inf:
                raise InputError(f"tolerance: {name} must be finite and at least 0, not {bound!r}.")

    @property
    def needs_tensors(self) -> bool:
        """Whether it measures values, which must then be few or stored."""
        return bool(self.ulps or self.rtol or self.atol)

    def objection(self, expected: Array, actual: Array) -> str | None:
        """What is wrong, if anything, with two arrays of one type whose bits differ."""
        a, b = expected.reshape(-1), actual.reshape(-1)
        if a.dtype not in FLOATS:
            return f"{np.count_nonzero(a != b)} of {a.size} differ"
        distance = ulp_distance(a, b)
        if not distance.any() and not self.needs_tensors:
            return "only the digests differ, as they do for zeros of two signs"
        with np.errstate(all="ignore"):
            x, y = widen(a).astype(np.float64), widen(b).astype(np.float64)
            close = (distance <= self.ulps) | (np.abs(x - y) <= self.atol + self.rtol * np.abs(x))

        def element(index: int) -> str:
            return f"(element {index}: {y[index]:.9g}, not {x[index]:.9g})"

        if (broken := (distance > 0) & ~(np.isfinite(x) & np.isfinite(y))).any():
            count, first = np.count_nonzero(broken), int(broken.argmax())
            return f"{count} of {a.size} changed to or from inf or NaN {element(first)}"
        if close.all():
            return None
        worst = int(np.where(close, 0, distance).argmax())
        return (
            f"{np.count_nonzero(distance)} of {a.size} differ, "
            f"by up to {distance[worst]:g} ULPs {element(worst)}"
        )


EXACT = Tolerance()
