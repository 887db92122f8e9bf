"""The parameter updates, with the multiply-adds that nvcc fuses."""

from functools import partial
from typing import Any

from simamp.arithmetic import updates
from simamp.arithmetic.formats import FLOAT32, HALVES, Array
from simamp.arithmetic.lanes import evaluate_all
from simamp.device import Arithmetic
from simamp.engine.op import Arrays
from simamp.kernels.cuda.families import CUDA2
from simamp.kernels.cuda.halves import multiply_add, stored
from simamp.ops.optimizers import Adam, AdamW, Momentum, Sgd, Step, Update


def _applied(op: Update, step: Step, on: Arithmetic, inputs: tuple[Any, ...]) -> Arrays | None:
    """float64 keeps the formula."""
    parameter, master, gradient, _, *state = inputs
    tensors = parameter, master, gradient, *state
    is_float32 = all(x is None or x.dtype == FLOAT32 for x in tensors)
    return op.apply(step, on, *inputs) if is_float32 else None


@CUDA2.forward(Sgd)
def sgd(op: Sgd, on: Arithmetic, *inputs: Any) -> Arrays | None:
    return _applied(op, lambda on, p, g, rate: (on.fma(g, -on.round(rate), p),), on, inputs)


@CUDA2.forward(AdamW)
@CUDA2.forward(Adam)
def adam(op: Adam, on: Arithmetic, *inputs: Any) -> Arrays | None:
    return _applied(op, partial(op.step, fuses=True), on, inputs)


@CUDA2.forward(Momentum)
def momentum(op: Momentum, on: Arithmetic, *inputs: Any) -> Arrays | None:
    in_halves = on.dtype in HALVES and not op.multi_precision
    return _applied(op, partial(_half_momentum if in_halves else _momentum, op), on, inputs)


def _momentum(
    op: Momentum, on: Arithmetic, p: Array, g: Array, rate: Array, v: Array
) -> tuple[Array, ...]:
    operands = p, g, v, rate, *map(on.constant, (op.mu, op.rescale_grad, op.l2_decay))
    decays = bool(op.l2_decay)
    return evaluate_all(updates.fused_momentum, 2, *operands, decays=decays, nesterov=op.nesterov)


def _half_momentum(
    op: Momentum, on: Arithmetic, p: Array, g: Array, rate: Array, v: Array
) -> tuple[Array, Array]:
    """Every value and attribute is of the parameter's type."""
    mu, rescale = stored(on, op.mu), stored(on, op.rescale_grad)
    if op.l2_decay:
        g = multiply_add(on, g, rescale, on.round(stored(on, op.l2_decay) * p))
    else:
        g = on.round(g * rescale)
    v = multiply_add(on, v, mu, g)
    direction = multiply_add(on, v, mu, g) if op.nesterov else v
    return multiply_add(on, direction, -on.round(rate), p), v
