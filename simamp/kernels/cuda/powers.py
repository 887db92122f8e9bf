"""pow, which has kernels of their own for some exponents."""

from collections.abc import Callable

import numpy as np

from simamp.arithmetic.formats import FLOAT32, Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.ops.unary import Formula, Pow


def _square(on: Arithmetic, x: Array) -> Array:
    return on.round(x * x)


_POWERS: dict[float, Formula] = {
    -2: lambda on, x: 1 / _square(on, x),
    0: lambda on, x: np.ones_like(x),
    1: lambda on, x: x,
    2: lambda on, x: x * x,
    3: lambda on, x: _square(on, x) * x,
}
_GRADIENTS: dict[float, Callable[[Arithmetic, Array, Array], Array]] = {
    -1: lambda on, dy, x: -dy * (1 / (x * x)),
    0.5: lambda on, dy, x: dy * on.round(0.5 * on.rsqrt(x)),
    1: lambda on, dy, x: dy,
    1.5: lambda on, dy, x: dy * on.round(1.5 * on.sqrt(x)),
    2: lambda on, dy, x: on.round(2 * dy) * x,
    3: lambda on, dy, x: dy * on.round(3 * _square(on, x)),
    4: lambda on, dy, x: dy * on.round(4 * on.round(_square(on, x) * x)),
}


@CUDA2.forward(Pow)
def power(op: Pow, on: Arithmetic, x: Array) -> Array | None:
    if op.exponent in (-1, -0.5, 0.5):  # Paddle has these functions, and may call them.
        on.rests_on("guessed", "the kernel for this exponent")
    shortcut = _POWERS.get(op.exponent)
    return shortcut(on, x) if shortcut and x.dtype == FLOAT32 else None


@CUDA2.backward(Pow)
def power_gradient(op: Pow, on: Arithmetic, dy: Array, saved: Saved) -> Array | None:
    shortcut = _GRADIENTS.get(op.exponent)
    return shortcut(on, dy, saved.x) if shortcut and dy.dtype == FLOAT32 else None
