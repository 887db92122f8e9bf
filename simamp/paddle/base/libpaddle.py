"""What Paddle binds from C++. This, the tracer and `_C_ops` are all that `paddle.amp` stands on."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from simamp.arithmetic.formats import BFLOAT16, FLOAT16, FLOAT32
from simamp.arithmetic.random import Stream
from simamp.framework.dtypes import DataType, NumberedEnum, VarType
from simamp.framework.gradients import widen_gradients
from simamp.framework.graph.replay import Scope
from simamp.framework.op_names import phi_name
from simamp.framework.places import (
    CPUPlace,
    CUDAPlace,
    CustomPlace,
    Place,
    XPUPlace,
    device_at,
    kind_of,
)
from simamp.framework.runtime import AmpLevel, Tracer, current_machine, runtime
from simamp.framework.tensor import Size, Tensor

__all__ = [
    "AmpLevel", "CPUPlace", "CUDAPlace", "CustomPlace", "DataType", "Generator", "Place", "Scope",
    "Size", "Tracer", "VarDesc", "XPUPlace", "XPUVersion", "_get_amp_attrs", "_get_amp_op_list",
    "_get_phi_kernel_name", "_set_amp_op_list", "clear_low_precision_op_list",
    "default_cpu_generator", "default_cuda_generator", "default_xpu_generator", "eager",
    "get_all_custom_device_type", "get_cublas_switch", "get_cuda_device_count", "get_cudnn_switch",
    "get_low_precision_op_list", "get_xpu_device_count", "get_xpu_device_version",
    "grad_var_suffix", "is_bfloat16_supported", "is_compiled_with_cuda",
    "is_compiled_with_custom_device", "is_compiled_with_rocm", "is_compiled_with_xpu",
    "is_float16_supported", "set_checked_op_list", "set_cublas_switch", "set_cudnn_switch",
    "set_nan_inf_debug_path", "set_nan_inf_stack_limit", "set_skipped_op_list", "supports_bfloat16",
]  # fmt: skip

VarDesc = SimpleNamespace(VarType=VarType)
_get_phi_kernel_name = phi_name


class XPUVersion(NumberedEnum):
    XPU1 = 0
    XPU2 = 1
    XPU3 = 2


def _build() -> Any:
    return current_machine().device.paddle.place


def is_compiled_with_cuda() -> bool:
    return _build().type == "gpu"


def is_compiled_with_rocm() -> bool:
    return _build().rocm


def is_compiled_with_xpu() -> bool:
    return _build().type == "xpu"


def is_compiled_with_custom_device(device_type: str) -> bool:
    return device_type in get_all_custom_device_type()


def get_all_custom_device_type() -> list[str]:
    return [kind_of(current_machine().device)] if _build().type == "custom" else []


def get_cuda_device_count() -> int:
    return current_machine().ranks if is_compiled_with_cuda() else 0


def get_xpu_device_count() -> int:
    return current_machine().ranks if is_compiled_with_xpu() else 0


def get_xpu_device_version(device_id: int) -> XPUVersion:
    return XPUVersion(device_at(XPUPlace(device_id)).paddle.place.generation - 1)


def is_float16_supported(place: Place) -> bool:
    return "float16" in device_at(place).paddle.amp.reported_dtypes


def is_bfloat16_supported(place: Place) -> bool:
    return "bfloat16" in device_at(place).paddle.amp.reported_dtypes


def supports_bfloat16() -> bool:
    return is_bfloat16_supported(CPUPlace())


def grad_var_suffix() -> str:
    return "@GRAD"


def _get_amp_attrs() -> Tracer:
    return runtime().tracer


def _get_amp_op_list() -> tuple[set[str], set[str]]:
    return runtime().tracer._get_amp_op_list()


def _set_amp_op_list(white: set[str], black: set[str]) -> None:
    runtime().tracer._set_amp_op_list(white, black)


def get_low_precision_op_list() -> dict[str, str]:
    return {name: ",".join(map(str, calls)) for name, calls in runtime().statistics.calls.items()}


def clear_low_precision_op_list() -> None:
    runtime().statistics.calls.clear()


def set_nan_inf_debug_path(path: str) -> None:
    runtime().checker.folder = str(path)


def set_nan_inf_stack_limit(limit: int) -> None:
    """The checker raises a Python exception, which always carries its whole stack."""


def set_checked_op_list(names: str) -> None:
    runtime().checker.checked = frozenset(filter(None, names.split(",")))


def set_skipped_op_list(names: str) -> None:
    runtime().checker.skipped = frozenset(filter(None, names.split(",")))


def get_cublas_switch() -> bool:
    return runtime().flags["FLAGS_cublas_allow_tf32"]


def set_cublas_switch(allow_tf32: bool) -> None:
    runtime().set_flag("FLAGS_cublas_allow_tf32", allow_tf32)


def get_cudnn_switch() -> bool:
    return runtime().flags["FLAGS_cudnn_allow_tf32"]


def set_cudnn_switch(allow_tf32: bool) -> None:
    runtime().set_flag("FLAGS_cudnn_allow_tf32", allow_tf32)


class Generator:
    """The Machine has one random stream, whichever device's generator is asked for."""

    def manual_seed(self, seed: int) -> "Generator":
        current_machine().stream = Stream(int(seed), 0)
        return self

    def initial_seed(self) -> int:
        return current_machine().stream.seed

    def get_state(self) -> tuple[int, int]:
        seed, draw = current_machine().stream
        return seed, draw

    def set_state(self, state: tuple[int, int]) -> None:
        current_machine().stream = Stream(*state)


def default_cpu_generator(device_id: int = 0) -> Generator:
    return Generator()


default_cuda_generator = default_xpu_generator = default_cpu_generator


class eager:
    @staticmethod
    def get_grads_lists(parameters: Iterable[Tensor]) -> list[list[Tensor]]:
        """The float16, the bfloat16 and the float32 gradients."""
        gradients = [p._grad for p in parameters if p._grad is not None]
        return [
            [gradient for gradient in gradients if gradient._array.dtype == dtype]
            for dtype in (FLOAT16, BFLOAT16, FLOAT32)
        ]

    set_master_grads = staticmethod(widen_gradients)

    @staticmethod
    def _add_backward_final_hook(hook: Callable[[], None]) -> None:
        current_machine().after_backward.append(hook)


setattr(eager, "Tensor", Tensor)  # noqa: B010
