"""Operator statistics, and the checker for infinities and NaNs."""

import functools
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum

import numpy as np

from simamp.framework.runtime import current_machine
from simamp.framework.statistics import print_operator_stats
from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops
from simamp.paddle.amp import accuracy_compare
from simamp.paddle.base import core
from simamp.paddle.base.framework import get_flags, set_flags
from simamp.paddle.framework.random import seed

__all__ = [
    "DebugMode", "TensorCheckerConfig", "check_layer_numerics", "check_numerics",
    "collect_operator_stats", "compare_accuracy", "disable_operator_stats_collection",
    "disable_tensor_checker", "enable_operator_stats_collection", "enable_tensor_checker",
]  # fmt: skip


class DebugMode(Enum):
    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


class _CheckedSteps:
    count = 0


class _PerMachineStep(type):
    """Paddle keeps the count in a class attribute, which would leak between Machines."""

    @property
    def current_step_id(cls) -> int:
        return current_machine().state(_CheckedSteps).count

    @current_step_id.setter
    def current_step_id(cls, count: int) -> None:
        current_machine().state(_CheckedSteps).count = count


class TensorCheckerConfig(metaclass=_PerMachineStep):
    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        for name, value in (
            ("checked_op_list", checked_op_list),
            ("skipped_op_list", skipped_op_list),
            ("debug_step", debug_step),
        ):
            if not isinstance(value, list | tuple | None):
                raise ValueError(f"{name} must be list or tuple")
        assert debug_step is None or (len(debug_step) == 2 and debug_step[0] < debug_step[1])
        self.enable, self.debug_mode, self.output_dir = enable, debug_mode, output_dir
        self.checked_op_list, self.skipped_op_list = checked_op_list, skipped_op_list
        self.debug_step, self.stack_height_limit = debug_step, stack_height_limit
        self.initial_seed, self.seed = core.default_cpu_generator().initial_seed(), 123
        if checked_op_list is not None:
            core.set_checked_op_list(",".join(checked_op_list))
        if skipped_op_list is not None:
            core.set_skipped_op_list(",".join(skipped_op_list))
        if enable:
            self._seed_everything()

    @property
    def current_step_id(self) -> int:
        return current_machine().state(_CheckedSteps).count

    def _seed_everything(self) -> None:
        """So that two runs that are to be compared draw the same numbers."""
        if 0 <= self.initial_seed < 2**32:
            self.seed = self.initial_seed
        for reseed in (seed, np.random.seed, random.seed):
            reseed(self.seed)
        print("AMP Debugging TensorCheckerConfig: seed ", self.seed)
        if core.is_compiled_with_cuda():
            set_flags({"FLAGS_cudnn_deterministic": True})
            print("AMP Debugging TensorCheckerConfig: FLAGS_cudnn_deterministic is ", self.enable)

    def update_and_check_step_id(self) -> bool:
        """As in Paddle, only checked steps count: a range that starts above 0 never begins."""
        if not self.enable or self.debug_step is None:
            return self.enable
        steps = current_machine().state(_CheckedSteps)
        inside = self.debug_step[0] <= steps.count < self.debug_step[1]
        steps.count += inside
        return inside

    def start_check_nan_inf(self) -> None:
        if not isinstance(self.stack_height_limit, int):
            raise ValueError("stack_height_limit must be int")
        if self.enable:
            set_flags(
                {"FLAGS_check_nan_inf": True, "FLAGS_check_nan_inf_level": self.debug_mode.value}
            )
            if self.output_dir is not None:
                core.set_nan_inf_debug_path(self.output_dir)

    def stop_check_nan_inf(self) -> None:
        disable_tensor_checker()


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    if checker_config.update_and_check_step_id():
        checker_config.start_check_nan_inf()
    else:
        checker_config.stop_check_nan_inf()


def disable_tensor_checker() -> None:
    set_flags({"FLAGS_check_nan_inf": False})


def check_numerics(
    tensor: Tensor,
    op_type: str,
    var_name: str,
    debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
) -> tuple[Tensor, Tensor]:
    return _C_ops.check_numerics(tensor, op_type, var_name, debug_mode.value, -1, "")


def check_layer_numerics(func: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Decorates a layer's `forward`, so that its ops are checked, forward and backward."""

    @functools.wraps(func)
    def checked(self: object, *args: object, **kwargs: object) -> Tensor:
        if not args:
            raise RuntimeError("No elements found in args.")
        first, *others = args
        if not isinstance(first, Tensor):
            raise RuntimeError("First input of this layer must be tensor.")
        first.stop_gradient = False
        result = func(self, _C_ops.enable_check_model_nan_inf(first, 1), *others, **kwargs)
        return _C_ops.disable_check_model_nan_inf(result, 0)

    return checked


def enable_operator_stats_collection() -> None:
    core.clear_low_precision_op_list()
    set_flags({"FLAGS_low_precision_op_list": 1})


def disable_operator_stats_collection() -> None:
    if any(get_flags("FLAGS_low_precision_op_list").values()):
        print_operator_stats(core.get_low_precision_op_list())
        set_flags({"FLAGS_low_precision_op_list": 0})


@contextmanager
def collect_operator_stats() -> Iterator[None]:
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()


def compare_accuracy(
    dump_path: str,
    another_dump_path: str,
    output_filename: str,
    loss_scale: float = 1,
    dump_all_tensors: bool = False,
) -> None:
    assert dump_all_tensors is False, "It is currently not supported."
    accuracy_compare.compare_accuracy(dump_path, another_dump_path, output_filename, loss_scale)
