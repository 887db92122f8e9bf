"""Adam, and what AdamW shares with it. Their state is float32 with or without master weights."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from simamp.framework.c_ops import optimizers as ops
from simamp.framework.dtypes import DataType
from simamp.framework.one_op_update import OneOpUpdate
from simamp.framework.runtime import composition, current_mode
from simamp.framework.tensor import Tensor
from simamp.paddle.nn.clip import GradientClipBase
from simamp.paddle.optimizer.optimizer import (
    Decay,
    Optimizer,
    Parameters,
    Rate,
)

__all__ = ["Adam"]


class AdamBase(OneOpUpdate, Optimizer):
    _moment1_acc_str = "moment1"
    _moment2_acc_str = "moment2"
    _moment2_acc_max_str = "moment2_max"
    _beta1_pow_acc_str = "beta1_pow_acc"
    _beta2_pow_acc_str = "beta2_pow_acc"
    _group_settings: ClassVar[tuple[str, ...]] = ("beta1", "beta2", "epsilon", "lazy_mode")
    _warning_words = ("FP16 or BF16", "Adam")

    def _configure(
        self, beta1: float, beta2: float, epsilon: float, lazy_mode: bool, amsgrad: bool
    ) -> None:
        for name, beta in (("beta1", beta1), ("beta2", beta2)):
            if not 0 <= beta < 1:
                raise ValueError(f"Invalid value of {name}, expect {name} in [0,1).")
        if epsilon < 0:
            raise ValueError("Invalid value of epsilon, expect epsilon >= 0.")
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon
        self._lazy_mode, self._amsgrad = lazy_mode, amsgrad

    def _add_state(self, weight: Tensor) -> None:
        self._add_moments_pows(weight)

    def _add_moments_pows(self, p: Tensor) -> None:
        dtype = DataType.FLOAT32 if self._is_dtype_fp16_or_bf16(p.dtype) else p.dtype
        add = partial(self._add_accumulator, param=p, dtype=dtype)
        add(self._moment1_acc_str, dtype=self._moment_dtype(dtype))
        add(self._moment2_acc_str, dtype=self._moment_dtype(dtype))
        if self._amsgrad and composition() >= 2:
            add(self._moment2_acc_max_str)
        add(self._beta1_pow_acc_str, fill_value=self._beta1, shape=[1])
        add(self._beta2_pow_acc_str, fill_value=self._beta2, shape=[1])
        if self._amsgrad and composition() < 2:
            add(self._moment2_acc_max_str)

    def _moment_dtype(self, usual: DataType) -> DataType:
        return usual

    def _op_for(self, param: Tensor) -> Callable[..., object]:
        return ops.adam_

    def _run_update_op(self, param: Tensor, grad: Tensor, rate: Tensor) -> None:
        state = partial(self._get_accumulator_master, param=param)
        self._op_for(param)(
            param,
            grad,
            rate,
            state(self._moment1_acc_str),
            state(self._moment2_acc_str),
            state(self._moment2_acc_max_str) if self._amsgrad else None,
            state(self._beta1_pow_acc_str),
            state(self._beta2_pow_acc_str),
            self._master_weights.get(param.name),
            None if current_mode().has_values else self._get_auxiliary_var("found_inf"),
            self._beta1,
            self._beta2,
            self._epsilon,
            lazy_mode=self._lazy_mode,
            multi_precision=self._wants_master(param),
            amsgrad=self._amsgrad,
        )


class Adam(AdamBase):
    type = "adam"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClipBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._configure(beta1, beta2, epsilon, lazy_mode, amsgrad)
        self._multi_precision, self._use_multi_tensor = multi_precision, use_multi_tensor
        self._default_dict = self._current_settings()
