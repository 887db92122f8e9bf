"""What is known of the fused ops on CUDA."""

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved
from simamp.kernels.cuda.families import CUDA2
from simamp.ops.fused import DropoutAdd, GemmEpilogue, LinearGradientsAdded, ResidualRmsNorm

# Their source shows where they round, but not what the compiler and the library make of the rest.
CUDA2.confirm("forward", DropoutAdd, GemmEpilogue, LinearGradientsAdded, evidence="guessed")
CUDA2.confirm("backward", DropoutAdd, GemmEpilogue, evidence="guessed")


@CUDA2.backward(ResidualRmsNorm)
def unshifted_only(op: ResidualRmsNorm, on: Arithmetic, dy: Array, saved: Saved) -> None:
    if saved.inputs[4] is not None:
        raise op.no_gradient("norm_bias")
