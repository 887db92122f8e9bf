"""RMSProp."""

from simamp.framework.c_ops import optimizers as ops
from simamp.framework.checks import expect
from simamp.framework.one_op_update import OneOpUpdate
from simamp.framework.tensor import Tensor
from simamp.paddle.nn.clip import GradientClipBase
from simamp.paddle.optimizer.optimizer import (
    Decay,
    Optimizer,
    Parameters,
    Rate,
)

__all__ = ["RMSProp"]


class RMSProp(OneOpUpdate, Optimizer):
    type = "rmsprop"
    _momentum_acc_str = "momentum"
    _mean_square_acc_str = "mean_square"
    _mean_grad_acc_str = "mean_grad"
    _group_settings = ("rho", "epsilon", "momentum", "centered")
    _warning_words = ("FP16", "Lars")

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-06,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        expect(min(rho, epsilon, momentum) >= 0, "RMSProp takes no negative setting.", ValueError)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered
        self._default_dict = self._current_settings()

    def _add_state(self, weight: Tensor) -> None:
        for name in (self._momentum_acc_str, self._mean_square_acc_str, self._mean_grad_acc_str):
            self._add_accumulator(name, weight)

    def _run_update_op(self, param: Tensor, grad: Tensor, rate: Tensor) -> None:
        ops.rmsprop_(
            param,
            self._get_accumulator_master(self._mean_square_acc_str, param),
            grad,
            self._get_accumulator_master(self._momentum_acc_str, param),
            rate,
            self._get_accumulator_master(self._mean_grad_acc_str, param),
            self._master_weights.get(param.name),
            self._epsilon,
            self._rho,
            self._momentum,
            self._centered,
            self._wants_master(param),
        )
