"""AdamW as an XPU runs it when its moments are float16."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.ops.optimizers import AdamW

#: The scale of a moment that has none yet.
UNSCALED = -1.0
_FLOAT16_MAX = 65504.0


class AdamWWithScaledMoments(AdamW):
    """Stores each moment times a scale that puts its largest element at half of float16's range.

    The two scales follow the powers of beta in the state. As in Paddle's kernel, a moment that is
    zero throughout gets an infinite scale, and turns into NaN.
    """

    def step(
        self,
        on: Arithmetic,
        p: Array,
        g: Array,
        rate: Array,
        m: Array,
        v: Array,
        power1: Array,
        power2: Array,
        *scales: Array,
        fuses: bool = False,
    ) -> tuple[Array, ...]:
        m, v = (x * (1 / s)[0] if s[0] > 0 else x for x, s in zip((m, v), scales, strict=True))
        p, m, v, power1, power2 = super().step(on, p, g, rate, m, v, power1, power2, fuses=fuses)
        scale1, scale2 = (_FLOAT16_MAX / np.abs(x).max(initial=0).reshape(1) / 2 for x in (m, v))
        return p, m * scale1[0], v * scale2[0], power1, power2, scale1, scale2
