"""What the kernels that share a sum among lanes have in common."""

from simamp.arithmetic.formats import FLOAT32, HALVES, Array
from simamp.device import Arithmetic

_LOAD_BYTES = 16


def takes_trees(on: Arithmetic, x: Array) -> bool:
    """Whether the kernels' own trees apply. If not, the formula and the device's sum do."""
    has_float32_lanes = on.dtype == FLOAT32 or on.dtype in HALVES
    return has_float32_lanes and x.size > 0 and x.ndim > 0 and on.sums_as_cuda


def full_load(on: Arithmetic) -> int:
    """How many elements the widest load brings."""
    return _LOAD_BYTES // on.dtype.itemsize


def guess_fusions(on: Arithmetic) -> None:
    """For a kernel whose source was read, but not its machine code."""
    on.rests_on("guessed", "which multiply-adds the compiler fuses")
