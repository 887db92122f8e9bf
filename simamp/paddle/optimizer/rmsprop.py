"""RMSProp."""

from typing import Any

from simamp.arithmetic.formats import DType
from simamp.framework.tensor import Op, Tensor
from simamp.ops import optimizers as ops
from simamp.paddle.optimizer.optimizer import Optimizer, Options, Slot

__all__ = ["RMSProp"]


class RMSProp(Optimizer):
    _warning_words = ("FP16", "Lars")

    def __init__(
        self,
        learning_rate: Any,
        rho: float = 0.95,
        epsilon: float = 1e-06,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._defaults = {
            "rho": rho,
            "epsilon": epsilon,
            "momentum": momentum,
            "centered": centered,
        }

    def _slots(self, dtype: DType, options: Options) -> list[Slot]:
        return [Slot(name, dtype) for name in ("momentum", "mean_square", "mean_grad")]

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        return ops.RmsProp(*(options[name] for name in self._defaults))
