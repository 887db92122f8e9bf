"""The rarer parameter updates. Each writes the parameter, its master weight and its state."""

from simamp.framework.c_ops.optimizers import Written, apply_update
from simamp.framework.tensor import Tensor
from simamp.ops import adaptive_optimizers as ops

__all__ = ["adagrad_", "adamax_", "asgd_", "lamb_", "nadam_", "radam_", "rprop_"]


def adagrad_(
    param: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    epsilon: float = 1e-6,
    multi_precision: bool = False,
) -> Written:
    op = ops.Adagrad(epsilon)
    state = [moment]
    apply_update(op, param, master_param if multi_precision else None, grad, learning_rate, state)
    return param, moment, master_param


def adamax_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment: Tensor,
    inf_norm: Tensor,
    beta1_pow: Tensor,
    master_param: Tensor | None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    multi_precision: bool = False,
) -> Written:
    op = ops.Adamax(float(beta1), float(beta2), epsilon)
    state = [moment, inf_norm, beta1_pow]
    apply_update(op, param, master_param if multi_precision else None, grad, learning_rate, state)
    return param, moment, inf_norm, master_param


def asgd_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    d: Tensor,
    y: Tensor,
    n: Tensor,
    master_param: Tensor | None,
    multi_precision: bool = False,
) -> Written:
    op = ops.Asgd()
    state = [d, y, n]
    apply_update(op, param, master_param if multi_precision else None, grad, learning_rate, state)
    return param, d, y, master_param


def lamb_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Tensor | None,
    skip_update: Tensor | None,
    weight_decay: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    always_adapt: bool = False,
    multi_precision: bool = False,
) -> Written:
    op = ops.Lamb(float(beta1), float(beta2), epsilon, weight_decay, always_adapt)
    state = [moment1, moment2, beta1_pow, beta2_pow]
    apply_update(
        op,
        param,
        master_param if multi_precision else None,
        grad,
        learning_rate,
        state,
        skip_update,
    )
    return param, *state, master_param


def nadam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    momentum_decay_pow: Tensor,
    beta2_pow: Tensor,
    mu_product: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master_param: Tensor | None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    momentum_decay: float = 0.004,
    multi_precision: bool = False,
) -> Written:
    op = ops.NAdam(float(beta1), float(beta2), epsilon, momentum_decay)
    state = [momentum_decay_pow, beta2_pow, mu_product, moment1, moment2]
    apply_update(op, param, master_param if multi_precision else None, grad, learning_rate, state)
    return param, *state, master_param


def radam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    rho: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master_param: Tensor | None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    multi_precision: bool = False,
) -> Written:
    op = ops.RAdam(float(beta1), float(beta2), epsilon)
    state = [beta1_pow, beta2_pow, rho, moment1, moment2]
    apply_update(op, param, master_param if multi_precision else None, grad, learning_rate, state)
    return param, *state, master_param


def rprop_(
    param: Tensor,
    grad: Tensor,
    prev: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    learning_rate_range: Tensor,
    etas: Tensor,
    multi_precision: bool = False,
) -> Written:
    op = ops.Rprop()
    state = [prev, learning_rate, etas]
    apply_update(
        op, param, master_param if multi_precision else None, grad, learning_rate_range, state
    )
    return param, prev, learning_rate, master_param
