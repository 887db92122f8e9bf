"""Momentum. Its kernel applies L2 decay, where other optimizers add it to the gradient."""

from simamp.framework.c_ops import optimizers as ops
from simamp.framework.one_op_update import OneOpUpdate
from simamp.framework.optimizing import Group
from simamp.framework.tensor import Tensor
from simamp.paddle.nn.clip import GradientClipBase
from simamp.paddle.optimizer.optimizer import (
    Decay,
    Optimizer,
    Parameters,
    Rate,
    as_regularizer,
)
from simamp.paddle.regularizer import L2Decay, WeightDecayRegularizer

__all__ = ["Momentum"]


class Momentum(OneOpUpdate, Optimizer):
    type = "momentum"
    _velocity_acc_str = "velocity"
    _group_settings = (
        "momentum",
        "use_nesterov",
        "rescale_grad",
        "regularization_method",
        "regularization_coeff",
    )
    _warning_words = ("FP16/BF16", "Momentum")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: GradientClipBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, _beyond_kernel(weight_decay), grad_clip, name)
        self._momentum, self._use_nesterov = momentum, bool(use_nesterov)
        self._rescale_grad = rescale_grad
        self._regularization_method, self._regularization_coeff = self._update_regularization(
            weight_decay
        )
        self._multi_precision, self._use_multi_tensor = multi_precision, use_multi_tensor
        self._default_dict = self._current_settings()

    def _update_regularization(self, weight_decay: Decay) -> tuple[str, float]:
        """The method and the coefficient for the kernel."""
        decay = as_regularizer(weight_decay)
        return ("l2_decay", decay._coeff) if isinstance(decay, L2Decay) else ("", 0.0)

    def _add_param_group(self, param_group: Group) -> None:
        if "weight_decay" in param_group:
            decay = param_group["weight_decay"]
            method, coefficient = self._update_regularization(decay)
            param_group.update(
                weight_decay=_beyond_kernel(decay),
                regularization_method=method,
                regularization_coeff=coefficient,
            )
        super()._add_param_group(param_group)

    def _create_regularization_of_grad(
        self, param: Tensor, grad: Tensor, regularization: WeightDecayRegularizer | None = None
    ) -> Tensor:
        if isinstance(getattr(param, "regularizer", None), L2Decay):
            return grad
        return super()._create_regularization_of_grad(param, grad, regularization)

    def _add_state(self, weight: Tensor) -> None:
        self._add_accumulator(self._velocity_acc_str, weight)

    def _run_update_op(self, param: Tensor, grad: Tensor, rate: Tensor) -> None:
        decay = self._regularization_method, self._regularization_coeff
        if (own := getattr(param, "regularizer", None)) is not None:
            decay = self._update_regularization(own)
        ops.momentum_(
            param,
            grad,
            self._get_accumulator_master(self._velocity_acc_str, param),
            rate,
            self._master_weights.get(param.name),
            self._momentum,
            self._use_nesterov,
            *decay,
            self._wants_master(param),
            self._rescale_grad,
        )


def _beyond_kernel(decay: Decay) -> Decay:
    return None if isinstance(as_regularizer(decay), L2Decay) else decay
