"""Which of cuDNN's kernels a convolution gets, and so in which order its terms are added.

Each order was recorded on an H200. cuDNN chooses among them by heuristics that are not published,
so the rules here are a guess, fitted to the recorded shapes.
"""

from typing import Literal, NamedTuple, cast

from simamp.arithmetic.formats import FLOAT32, HALVES, NAMES
from simamp.device.arithmetic import Arithmetic
from simamp.device.evidence import weakest
from simamp.device.schema import UnitInput

#: Fewer channels than this do not fill a step of the matrix unit.
_FEW_CHANNELS = 16
#: The multiply-adds from which float32 is worth converting to TF32.
_WORTH_TF32 = 6_000_000
#: More multiply-adds than any recorded case has. There the matrix unit is taken to win.
_LARGE = 100_000_000


class Problem(NamedTuple):
    """The sizes that the choice rests on. Channels and filters are those of one group."""

    groups: int
    channels: int
    filters: int
    taps: int
    #: Windows in the whole batch.
    windows: int
    strided: bool

    @property
    def weights(self) -> int:
        return self.groups * self.filters * self.channels * self.taps

    @property
    def work(self) -> int:
        return self.weights * self.windows

    @property
    def is_pointwise(self) -> bool:
        """It is a plain matrix product."""
        return self.taps == 1 and not self.strided

    @property
    def has_thin_groups(self) -> bool:
        return self.groups > 1 and min(self.channels, self.filters) < _FEW_CHANNELS


class Order(NamedTuple):
    #: Steps of the matrix unit; one chain of fused multiply-adds; a chain for each tap, added in
    #: order; or 32 chains that take turns, added by halves.
    adds: Literal["unit", "chain", "taps", "lanes"]
    #: As `in_blocks` takes them.
    block: int = 1
    multiple: int = 1
    #: The last tap comes first.
    reverse: bool = False
    #: Inputs are rounded to TF32 with ties to even, and not away from zero.
    ties_to_even: bool = False


def is_unaltered(on: Arithmetic) -> bool:
    """Whether the descriptor leaves it to the kernels how a convolution computes."""
    if on.dtype != FLOAT32 and on.dtype not in HALVES:
        return False
    usual = _compute_type(on) in (NAMES[on.dtype], "tf32")
    return usual and on.device.hardware.matrix_unit.split_k == 1


def follows_cudnn(on: Arithmetic) -> bool:
    """Whether convolutions take cuDNN's orders. Records what their results rest on."""
    library = on.device.hardware.convolutions
    follows = library.order == "cudnn" and is_unaltered(on)
    on.rests_on(
        weakest("guessed" if follows else "assumed", library.evidence), "the order of its products"
    )
    return follows


def forward_order(on: Arithmetic, problem: Problem) -> Order:
    step, is_thin = _step(on, problem), problem.channels < _FEW_CHANNELS
    if not step or (problem.work < _WORTH_TF32 if on.dtype == FLOAT32 else is_thin):
        return Order("chain")
    if is_thin:
        return Order("unit", block=problem.channels)
    return Order("unit", 64, step, ties_to_even=problem.is_pointwise)


def input_gradient_order(on: Arithmetic, problem: Problem) -> Order:
    step = _step(on, problem)
    if on.dtype == FLOAT32:
        if not step or problem.work < (_WORTH_TF32 if problem.is_pointwise else _LARGE):
            return Order("chain" if problem.filters * problem.taps < 256 else "taps")
    elif not step or (problem.strided and problem.filters <= 32):
        return Order("chain")
    if problem.filters >= 128:  # Hopper's own kernels.
        block, reverse = 32 if problem.strided else 64, True
    else:
        block, reverse = 64 if problem.channels < _FEW_CHANNELS else 32, False
    return Order("unit", block, step, reverse, ties_to_even=problem.is_pointwise)


def weight_gradient_order(on: Arithmetic, problem: Problem) -> Order:
    if on.dtype != FLOAT32:
        is_small = problem.weights <= 1 << 14 and problem.work < _LARGE
    elif problem.windows <= 128 and problem.work < _LARGE:
        return Order("chain")
    else:
        is_small = problem.work < _WORTH_TF32
    return Order("unit" if _step(on, problem) and not is_small else "lanes")


def _step(on: Arithmetic, problem: Problem) -> int:
    """The terms in a step of the matrix unit, or 0 if no kernel can use it."""
    steps = on.device.hardware.matrix_unit.step
    return 0 if problem.has_thin_groups else steps.get(cast(UnitInput, _compute_type(on)), 0)


def _compute_type(on: Arithmetic) -> str:
    return str(getattr(on.device.paddle.conv, NAMES[on.dtype]))
