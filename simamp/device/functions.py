"""Which exp, log, tanh and the like a device computes with."""

from collections.abc import Callable

from simamp.arithmetic import elementary
from simamp.arithmetic.cuda.library import RECIPES, RECORDED
from simamp.arithmetic.formats import FLOAT32, Array
from simamp.arithmetic.lanes import evaluate
from simamp.device.evidence import Grade, weakest
from simamp.device.schema import Functions

_RULE = "its elementary functions"


def compute_function(
    functions: Functions,
    name: str,
    operands: tuple[Array, ...],
    rests_on: Callable[[Grade, str], None],
) -> Array:
    is_cuda = functions.library == "cuda"
    if is_cuda and all(x.dtype == FLOAT32 for x in operands):
        rests_on(
            weakest(functions.evidence, "measured" if name in RECORDED else "published"), _RULE
        )
        return evaluate(RECIPES[name], *operands)
    # CUDA's float64 functions are not modelled.
    rests_on("assumed" if is_cuda else functions.evidence, _RULE)
    return getattr(elementary, name)(*operands)
