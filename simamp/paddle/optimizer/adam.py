"""Adam and AdamW. Their state is float32 with or without master weights."""

from typing import Any

from simamp.arithmetic.formats import FLOAT32, HALVES, DType
from simamp.framework.tensor import Op, Tensor
from simamp.ops import optimizers as ops
from simamp.paddle.optimizer.optimizer import Optimizer, Options, Slot

__all__ = ["Adam"]


class _Adam(Optimizer):
    _warning_words = ("FP16 or BF16", "Adam")

    def _configure(
        self, beta1: float, beta2: float, epsilon: float, multi_precision: bool, amsgrad: bool
    ) -> None:
        for name, beta in (("beta1", beta1), ("beta2", beta2)):
            if not 0 <= beta < 1:
                raise ValueError(f"Invalid value of {name}, expect {name} in [0,1).")
        if epsilon < 0:
            raise ValueError("Invalid value of epsilon, expect epsilon >= 0.")
        self._defaults = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        self._multi_precision, self._amsgrad = multi_precision, amsgrad

    def _slots(self, dtype: DType, options: Options) -> list[Slot]:
        dtype = FLOAT32 if dtype in HALVES else dtype
        return [
            Slot("moment1", dtype),
            Slot("moment2", dtype),
            Slot("beta1_pow_acc", dtype, float(options["beta1"]), (1,)),
            Slot("beta2_pow_acc", dtype, float(options["beta2"]), (1,)),
            *[Slot("moment2_max", dtype)] * self._amsgrad,
        ]

    @staticmethod
    def _constants(options: Options) -> tuple[float, float, float]:
        return float(options["beta1"]), float(options["beta2"]), float(options["epsilon"])


class Adam(_Adam):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._configure(beta1, beta2, epsilon, multi_precision, amsgrad)
        self._use_multi_tensor = use_multi_tensor

    def _update_op(self, parameter: Tensor, options: Options) -> Op:
        return ops.Adam(*self._constants(options))
