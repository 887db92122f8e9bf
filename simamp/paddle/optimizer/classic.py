"""SGD, Momentum, RMSProp and Adadelta."""

from typing import Any

from simamp.arithmetic.formats import DType
from simamp.engine.op import Op
from simamp.ops import optimizers as ops
from simamp.paddle.optimizer.optimizer import Optimizer, Options, Slot
from simamp.paddle.regularizer import L2Decay
from simamp.paddle.tensor.tensor import Tensor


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
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._defaults = {
            "momentum": momentum,
            "use_nesterov": use_nesterov,
            "rescale_grad": rescale_grad,
        }
        self._multi_precision, self._use_multi_tensor = multi_precision, use_multi_tensor

    def _l2_decay(self, parameter: Tensor) -> L2Decay | None:
        """The kernel applies this kind of decay itself."""
        regularizer = getattr(parameter, "regularizer", None) or self.regularization
        return regularizer if isinstance(regularizer, L2Decay) else None

    def _regularized(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        return gradient if self._l2_decay(parameter) else super()._regularized(parameter, gradient)

    def _slots(self, dtype: DType, options: Options) -> list[Slot]:
        return [Slot("velocity", dtype)]

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        decay = self._l2_decay(parameter)
        return ops.Momentum(
            options["momentum"],
            bool(options["use_nesterov"]),
            decay._coeff if decay else 0.0,
            options["rescale_grad"],
            self._has_master(parameter),
        )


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
