"""Adam with a decay that its kernel applies to the weight."""

from collections.abc import Callable
from functools import partial

from simamp.framework.c_ops import optimizers as ops
from simamp.framework.dtypes import DataType
from simamp.framework.lacking import refuse
from simamp.framework.moment_scales import has_scaled_moments
from simamp.framework.optimizing import Group
from simamp.framework.tensor import Tensor
from simamp.paddle.nn.clip import GradientClipBase
from simamp.paddle.optimizer.adam import AdamBase
from simamp.paddle.optimizer.optimizer import (
    Decay,
    Parameters,
    Rate,
)

__all__ = ["AdamW"]


class AdamW(AdamBase):
    type = "adamw"
    _group_settings = (*AdamBase._group_settings, "weight_decay")
    _use_lowprecision_moment = False

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: GradientClipBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        refuse("optimizer.AdamW", use_lowprecision_moment=use_lowprecision_moment)
        if not isinstance(weight_decay, int | float | Tensor):
            raise TypeError("weight_decay should be int, float or Tensor.")
        self._weight_decay, self._multi_precision = float(weight_decay), multi_precision
        self._lr_ratio, self._apply_decay_param_fun = lr_ratio, apply_decay_param_fun
        self._params_name: set[str] = set()
        self._configure(beta1, beta2, epsilon, lazy_mode, amsgrad)
        super().__init__(learning_rate, parameters, None, grad_clip, name)

    def _group_defaults(self) -> Group:
        return self._current_settings() | {"grad_clip": self._grad_clip}

    def _give_decay(self, parameter: Tensor, decay: Decay) -> None:
        """A group's decay goes to the op, and not into the gradient."""

    def _moment_dtype(self, usual: DataType) -> DataType:
        return DataType.FLOAT16 if has_scaled_moments() else usual

    def _op_for(self, param: Tensor) -> Callable[..., object]:
        chooses, ratio = self._apply_decay_param_fun, self._lr_ratio
        return partial(
            ops.adamw_,
            with_decay=chooses is None or chooses(param.name),
            coeff=self._weight_decay,
            lr_ratio=1.0 if ratio is None else ratio(param),
        )
