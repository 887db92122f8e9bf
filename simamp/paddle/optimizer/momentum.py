"""Momentum."""

from typing import Any

from simamp.arithmetic.formats import DType
from simamp.framework.tensor import Op, Tensor
from simamp.ops import optimizers as ops
from simamp.paddle.optimizer.optimizer import Optimizer, Options, Slot, as_regularizer
from simamp.paddle.regularizer import L2Decay

__all__ = ["Momentum"]


class Momentum(Optimizer):
    _warning_words = ("FP16/BF16", "Momentum")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        momentum: float = 0.9,
        parameters: Any = None,
        use_nesterov: bool = False,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        self._weight_decay = weight_decay
        coefficient, other_decay = _split_decay(weight_decay)
        super().__init__(learning_rate, parameters, other_decay, grad_clip, name)
        self._defaults = {
            "momentum": momentum,
            "use_nesterov": use_nesterov,
            "rescale_grad": rescale_grad,
            "regularization_coeff": coefficient,
        }
        self._multi_precision, self._use_multi_tensor = multi_precision, use_multi_tensor

    def _adopt(self, parameter: Any, group: dict[str, Any]) -> None:
        decay = group.get("weight_decay", self._weight_decay)
        group["regularization_coeff"], parameter.regularizer = _split_decay(decay)

    def _regularized(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        in_kernel = isinstance(getattr(parameter, "regularizer", None), L2Decay)
        return gradient if in_kernel else super()._regularized(parameter, gradient)

    def _slots(self, dtype: DType, options: Options) -> list[Slot]:
        return [Slot("velocity", dtype)]

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        own = getattr(parameter, "regularizer", None)
        return ops.Momentum(
            options["momentum"],
            bool(options["use_nesterov"]),
            options["regularization_coeff"] if own is None else _split_decay(own)[0],
            options["rescale_grad"],
            self._has_master(parameter),
        )


def _split_decay(decay: Any) -> tuple[float, Any]:
    """The coefficient of L2 decay, which Momentum's kernel applies, and any other regularizer."""
    decay = as_regularizer(decay)
    return (decay._coeff, None) if isinstance(decay, L2Decay) else (0.0, decay)
