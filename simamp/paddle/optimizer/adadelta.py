"""Adadelta."""

from typing import Any

from simamp.arithmetic.formats import DType
from simamp.framework.tensor import Op, Tensor
from simamp.ops import optimizers as ops
from simamp.paddle.optimizer.optimizer import Optimizer, Options, Slot

__all__ = ["Adadelta"]


class Adadelta(Optimizer):
    _warning_words = ("FP16/BF16", "Lars")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        epsilon: float = 1e-06,
        rho: float = 0.95,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._defaults = {"rho": rho, "epsilon": epsilon}

    def _slots(self, dtype: DType, options: Options) -> list[Slot]:
        return [Slot("_avg_squared_grad", dtype), Slot("_avg_squared_update", dtype)]

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        return ops.Adadelta(options["rho"], options["epsilon"])
