"""AdamW."""

from collections.abc import Callable
from typing import Any

from simamp.framework.lacking import refuse
from simamp.framework.tensor import Op, Tensor
from simamp.ops import optimizers as ops
from simamp.paddle.optimizer.adam import _Adam
from simamp.paddle.optimizer.optimizer import Options

__all__ = ["AdamW"]


class AdamW(_Adam):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Any = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        refuse("optimizer.AdamW", use_lowprecision_moment=use_lowprecision_moment)
        if not isinstance(weight_decay, int | float | Tensor):
            raise TypeError("weight_decay should be int, float or Tensor.")
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._configure(beta1, beta2, epsilon, multi_precision, amsgrad)
        self._defaults["weight_decay"] = self._weight_decay = float(weight_decay)
        self._lr_ratio, self._apply_decay_param_fun = lr_ratio, apply_decay_param_fun

    def _adopt(self, parameter: Any, group: dict[str, Any]) -> None:
        """A group's decay goes to the op, and not into the gradient."""

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        decays = self._apply_decay_param_fun is None or self._apply_decay_param_fun(parameter.name)
        ratio = 1.0 if self._lr_ratio is None else self._lr_ratio(parameter)
        return ops.AdamW(
            *self._constants(options), float(options["weight_decay"]) * bool(decays), ratio
        )
