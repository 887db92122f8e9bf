"""The sine and cosine that turn a uniform angle into normal values.

The card's own are approximate instructions, which are not modelled. These are exact to float64's
last bits, and made of sums and products alone, so they are the same on every machine.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from simamp.arithmetic.formats import Array

_QUARTER = 256
_STEP = math.pi / 2 / _QUARTER
#: The step in two parts. Multiples of the first are exact.
_STEP_HIGH = float(np.float32(_STEP))
_STEP_LOW = (_STEP - _STEP_HIGH) + 6.123233995736766e-17 / _QUARTER


@cache
def sines() -> Array:
    """At each step of one and a half turns."""
    angles = np.arange(_QUARTER + 1) * _STEP
    series = np.ones_like(angles)
    for power in range(25, 1, -2):
        series = 1 - series * angles * angles / (power * (power - 1))
    rising = angles * series
    arch = np.concatenate((rising[:-1], rising[:0:-1]))
    return np.concatenate((arch, -arch, arch))


def sine_and_cosine(angle: Any, table: Array) -> tuple[Any, Any]:
    """Of float64 angles from 0 to a turn, by `sines()`. numba compiles this for one number."""
    steps = np.rint(angle * (1 / _STEP))
    rest = (angle - steps * _STEP_HIGH) - steps * _STEP_LOW
    square, index = rest * rest, np.int64(steps)
    sine = rest + rest * square * (square * (1 / 120) - 1 / 6)
    sag = square * (square * (1 / 24) - 1 / 2)
    up, across = table[index], table[index + _QUARTER]
    return up + (across * sine + up * sag), across + (across * sag - up * sine)
