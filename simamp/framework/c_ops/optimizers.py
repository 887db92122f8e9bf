"""Parameter updates. Each writes the parameter, its master weight and its state, and gives them.

Gradients are dense. So a threshold for threads changes nothing, and nor does `lazy_mode`, which is
refused for a gradient that Paddle would keep sparse.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import SupportsFloat

from simamp.arithmetic.formats import FLOAT16
from simamp.framework.lacking import lacks, refuse
from simamp.framework.moment_scales import has_scaled_moments, scale_of
from simamp.framework.runtime import current_machine, is_static
from simamp.framework.tensor import Tensor, run
from simamp.ops import optimizers as ops
from simamp.ops.scaled_moments import AdamWWithScaledMoments

__all__ = [
    "adadelta_",
    "adam_",
    "adamw_",
    "merged_adam_",
    "merged_momentum_",
    "momentum_",
    "rmsprop_",
    "sgd_",
]

Written = tuple[Tensor | None, ...]


def apply_update(
    op: ops.Update,
    param: Tensor,
    master: Tensor | None,
    grad: Tensor,
    rate: Tensor,
    state: Sequence[Tensor] = (),
    skip: Tensor | None = None,
) -> None:
    inputs, targets = (param, master, grad, rate, *state), (param, master, *state)
    if skip is None:
        run.update(op, inputs, targets)
    else:
        run.update(ops.Skippable(op), (*inputs, skip), targets)


def sgd_(
    param: Tensor,
    learning_rate: Tensor,
    grad: Tensor,
    master_param: Tensor | None,
    multi_precision: bool = False,
) -> Written:
    apply_update(ops.Sgd(), param, master_param if multi_precision else None, grad, learning_rate)
    return param, master_param


def momentum_(
    param: Tensor,
    grad: Tensor,
    velocity: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    mu: float,
    use_nesterov: bool = False,
    regularization_method: str = "",
    regularization_coeff: float = 0.0,
    multi_precision: bool = False,
    rescale_grad: float = 1.0,
) -> Written:
    decay = regularization_coeff if regularization_method == "l2_decay" else 0.0
    op = ops.Momentum(mu, bool(use_nesterov), decay, rescale_grad, multi_precision)
    apply_update(
        op, param, master_param if multi_precision else None, grad, learning_rate, [velocity]
    )
    return param, velocity, master_param


def adam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Tensor | None,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Tensor | None,
    skip_update: Tensor | None,
    beta1: SupportsFloat = 0.9,
    beta2: SupportsFloat = 0.999,
    epsilon: SupportsFloat = 1e-8,
    lazy_mode: bool = False,
    min_row_size_to_use_multithread: int = 1000,
    multi_precision: bool = False,
    use_global_beta_pow: bool = False,
    amsgrad: bool = False,
) -> Written:
    refuse("_C_ops.adam_", use_global_beta_pow=use_global_beta_pow)
    if lazy_mode and param._has_sparse_gradient:
        lacks("lazy_mode for the gradient of a sparse embedding")
    op = ops.Adam(float(beta1), float(beta2), float(epsilon))
    state = [moment1, moment2, beta1_pow, beta2_pow, *_largest(op, moment2_max, amsgrad)]
    master = master_param if multi_precision else None
    apply_update(op, param, master, grad, learning_rate, state, skip_update)
    return param, moment1, moment2, moment2_max, beta1_pow, beta2_pow, master_param


def adamw_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Tensor | None,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Tensor | None,
    skip_update: Tensor | None,
    beta1: SupportsFloat = 0.9,
    beta2: SupportsFloat = 0.999,
    epsilon: SupportsFloat = 1e-8,
    lr_ratio: float = 1.0,
    coeff: SupportsFloat = 0.01,
    with_decay: bool = False,
    lazy_mode: bool = False,
    min_row_size_to_use_multithread: int = 1000,
    multi_precision: bool = False,
    use_global_beta_pow: bool = False,
    amsgrad: bool = False,
) -> Written:
    refuse("_C_ops.adamw_", use_global_beta_pow=use_global_beta_pow)
    if lazy_mode and param._has_sparse_gradient:
        lacks("lazy_mode for the gradient of a sparse embedding")
    decay = float(coeff) if with_decay else 0.0
    op = ops.AdamW(float(beta1), float(beta2), float(epsilon), decay, lr_ratio)
    state = [moment1, moment2, beta1_pow, beta2_pow, *_largest(op, moment2_max, amsgrad)]
    if has_scaled_moments() and moment1._array.dtype == FLOAT16:
        if amsgrad or is_static():
            lacks("xpu_adamw_moment_dtype=fp16 with AMSGrad, or in a static program")
        op = AdamWWithScaledMoments(op.beta1, op.beta2, op.epsilon, decay, lr_ratio)
        state += [scale_of(moment1), scale_of(moment2)]
    master = master_param if multi_precision else None
    apply_update(op, param, master, grad, learning_rate, state, skip_update)
    return param, moment1, moment2, moment2_max, beta1_pow, beta2_pow, master_param


def _largest(op: ops.Adam, moment2_max: Tensor | None, amsgrad: bool) -> list[Tensor]:
    if not amsgrad:
        return []
    if moment2_max is None:
        raise op.invalid("amsgrad needs moment2_max.")
    return [moment2_max]


def rmsprop_(
    param: Tensor,
    mean_square: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    mean_grad: Tensor | None,
    master_param: Tensor | None,
    epsilon: float = 1e-10,
    decay: float = 0.9,
    momentum: float = 0.0,
    centered: bool = False,
    multi_precision: bool = False,
) -> Written:
    if mean_grad is None:
        lacks("paddle._C_ops.rmsprop_ without `mean_grad`")
    op, state = ops.RmsProp(decay, epsilon, momentum, centered), (moment, mean_square, mean_grad)
    apply_update(op, param, master_param if multi_precision else None, grad, learning_rate, state)
    return param, *state, master_param


def adadelta_(
    param: Tensor,
    grad: Tensor,
    avg_squared_grad: Tensor,
    avg_squared_update: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    rho: float = 0.95,
    epsilon: float = 1e-6,
    multi_precision: bool = False,
) -> Written:
    op, state = ops.Adadelta(rho, epsilon), (avg_squared_grad, avg_squared_update)
    apply_update(op, param, master_param if multi_precision else None, grad, learning_rate, state)
    return param, *state, master_param


def merged_adam_(
    param: Sequence[Tensor],
    grad: Sequence[Tensor],
    learning_rate: Sequence[Tensor],
    moment1: Sequence[Tensor],
    moment2: Sequence[Tensor],
    moment2_max: Sequence[Tensor] | None,
    beta1_pow: Sequence[Tensor],
    beta2_pow: Sequence[Tensor],
    master_param: Sequence[Tensor] | None,
    beta1: SupportsFloat = 0.9,
    beta2: SupportsFloat = 0.999,
    epsilon: SupportsFloat = 1e-8,
    multi_precision: bool = False,
    use_global_beta_pow: bool = False,
    amsgrad: bool = False,
) -> tuple[Sequence[Tensor] | None, ...]:
    state = moment1, moment2, moment2_max, beta1_pow, beta2_pow, master_param
    update = partial(
        adam_,
        skip_update=None,
        beta1=beta1,
        beta2=beta2,
        epsilon=epsilon,
        multi_precision=multi_precision,
        use_global_beta_pow=use_global_beta_pow,
        amsgrad=amsgrad,
    )
    _for_each(update, param, grad, learning_rate, *state)
    return param, *state


def merged_momentum_(
    param: Sequence[Tensor],
    grad: Sequence[Tensor],
    velocity: Sequence[Tensor],
    learning_rate: Sequence[Tensor],
    master_param: Sequence[Tensor] | None,
    mu: float,
    use_nesterov: bool = False,
    regularization_method: Sequence[str] = (),
    regularization_coeff: Sequence[float] = (),
    multi_precision: bool = False,
    rescale_grad: float = 1.0,
) -> tuple[Sequence[Tensor] | None, ...]:
    count = len(param)
    _for_each(
        momentum_,
        param,
        grad,
        velocity,
        [*learning_rate] * count if len(learning_rate) == 1 else learning_rate,
        master_param,
        mu,
        use_nesterov,
        regularization_method or "",
        regularization_coeff or 0.0,
        multi_precision,
        rescale_grad,
    )
    return param, velocity, master_param


def _for_each(update: Callable[..., Written], params: Sequence[Tensor], *arguments: object) -> None:
    """A merged update runs as one op for each parameter. Lists are dealt out, the rest shared."""
    columns = [x if isinstance(x, list | tuple) else [x] * len(params) for x in arguments]
    if any(len(column) != len(params) for column in columns):
        raise ValueError(
            f"(InvalidArgument) Each list of a merged update must have {len(params)} items, "
            "one for each parameter."
        )
    for param, *rest in zip(params, *columns, strict=True):
        with current_machine().scope(layer=param.name):
            update(param, *rest)
