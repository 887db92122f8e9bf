"""SGD."""

from typing import Any

from simamp.framework.tensor import Op, Tensor
from simamp.ops import optimizers as ops
from simamp.paddle.optimizer.optimizer import Optimizer, Options

__all__ = ["SGD"]


class SGD(Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        return ops.Sgd()
