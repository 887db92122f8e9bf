"""The softmax of rows that are short enough for one warp."""

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.kernels.cuda.families import CUDA1
from simamp.ops.softmax import Softmax

_LONGEST_ROW = 512


@CUDA1.forward(Softmax)
def warp_softmax(op: Softmax, on: Arithmetic, x: Array) -> Array | None:
    """Multiplies by the reciprocal of the sum."""
    if op.axes(x) != (x.ndim - 1,) or x.shape[-1] > _LONGEST_ROW:
        return None
    e = op.exponentials(on, x)
    return e * (1 / op.total(on, e))
