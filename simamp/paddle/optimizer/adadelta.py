"""Adadelta."""

from simamp.framework.c_ops import optimizers as ops
from simamp.framework.one_op_update import OneOpUpdate
from simamp.framework.tensor import Tensor
from simamp.paddle.nn.clip import GradientClipBase
from simamp.paddle.optimizer.optimizer import (
    Decay,
    Optimizer,
    Parameters,
    Rate,
)

__all__ = ["Adadelta"]


class Adadelta(OneOpUpdate, Optimizer):
    type = "adadelta"
    _avg_squared_grad_acc_str = "_avg_squared_grad"
    _avg_squared_update_acc_str = "_avg_squared_update"
    _group_settings = ("epsilon", "rho")
    _warning_words = ("FP16/BF16", "Lars")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-06,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho
        self._default_dict = self._current_settings()

    def _add_state(self, weight: Tensor) -> None:
        self._add_accumulator(self._avg_squared_grad_acc_str, weight)
        self._add_accumulator(self._avg_squared_update_acc_str, weight)

    def _run_update_op(self, param: Tensor, grad: Tensor, rate: Tensor) -> None:
        ops.adadelta_(
            param,
            grad,
            self._get_accumulator_master(self._avg_squared_grad_acc_str, param),
            self._get_accumulator_master(self._avg_squared_update_acc_str, param),
            rate,
            self._master_weights.get(param.name),
            self._rho,
            self._epsilon,
            self._wants_master(param),
        )
