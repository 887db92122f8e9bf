"""What an op would have given without rounding, on the inputs that it had."""

import numpy as np
from msgspec import structs

from simamp.arithmetic.formats import FLOAT64, FLOATS, Array, quietly
from simamp.arithmetic.rounding import convert
from simamp.device import Arithmetic
from simamp.device.overrides import with_overrides
from simamp.engine.events import OpEvent
from simamp.ops.creation import Cast, Full
from simamp.ops.loss_scaling import CheckFiniteAndUnscale

_IDEAL = {"hardware.sums.accumulator": "float32", "paddle.variants.after_overflow": "continue"}


def wide(x: Array) -> Array:
    return convert(x, FLOAT64)


@quietly
def exact_results(event: OpEvent) -> list[tuple[Array, Array]]:
    """Each float result, with the same from running the op again in float64."""
    op, device = event.op, event.device
    inputs = tuple(wide(x) if x is not None and x.dtype in FLOATS else x for x in event.inputs)
    if isinstance(op, Cast | Full):
        op = structs.replace(op, dtype=FLOAT64)
    elif isinstance(op, CheckFiniteAndUnscale):
        device = with_overrides(device, _IDEAL)
    results = op.run(Arithmetic(device, FLOAT64, op.kernel_name), inputs)
    pairs = zip(event.outputs, results if isinstance(results, tuple) else (results,), strict=False)
    return [(y, np.asarray(exact)) for y, exact in pairs if y is not None and y.dtype in FLOATS]
