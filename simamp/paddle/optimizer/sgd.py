"""Plain gradient descent."""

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

__all__ = ["SGD"]


class SGD(OneOpUpdate, Optimizer):
    type = "sgd"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClipBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _run_update_op(self, param: Tensor, grad: Tensor, rate: Tensor) -> None:
        master = self._master_weights.get(param.name)
        ops.sgd_(param, rate, grad, master, self._wants_master(param))
