"""What Paddle binds from C++, gathered from `simamp.framework`."""

import itertools
from types import SimpleNamespace

import numpy as np

from simamp.framework.buffers import eager_assign_group_by_size
from simamp.framework.build import (
    cudnn_version,
    get_all_custom_device_type,
    is_compiled_with_avx,
    is_compiled_with_brpc,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_cudnn_frontend,
    is_compiled_with_custom_device,
    is_compiled_with_deepep,
    is_compiled_with_dist,
    is_compiled_with_distribute,
    is_compiled_with_flagcx,
    is_compiled_with_ipu,
    is_compiled_with_mkldnn,
    is_compiled_with_mpi,
    is_compiled_with_mpi_aware,
    is_compiled_with_nccl,
    is_compiled_with_onednn,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    nccl_version,
)
from simamp.framework.cards import (
    XPUVersion,
    _get_all_register_op_kernels,
    get_all_device_type,
    get_available_custom_device,
    get_available_device,
    get_cuda_current_device_id,
    get_cuda_device_count,
    get_custom_device_count,
    get_device_properties,
    get_xpu_current_device_id,
    get_xpu_device_count,
    get_xpu_device_op_list,
    get_xpu_device_version,
    is_bfloat16_supported,
    is_float16_supported,
    supports_bfloat16,
)
from simamp.framework.dense import DenseTensor
from simamp.framework.dtypes import (
    DataType,
    DTypeLike,
    VarType,
    described_dtype,
    finfo,
    iinfo,
)
from simamp.framework.flags import FlagValue
from simamp.framework.generator import Generator
from simamp.framework.graph.replay import Scope
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.memory_stats import (
    cuda_empty_cache,
    device_empty_cache,
    device_memory_stat_current_value,
    device_memory_stat_peak_value,
    device_memory_stat_reset_peak_value,
    gpu_memory_available,
    host_memory_stat_current_value,
    host_memory_stat_peak_value,
    host_memory_stat_reset_peak_value,
    xpu_empty_cache,
)
from simamp.framework.op_names import phi_name
from simamp.framework.placements import Partial, Placement, Replicate, Shard
from simamp.framework.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    Place,
    XPUPinnedPlace,
    XPUPlace,
)
from simamp.framework.printing import set_printoptions
from simamp.framework.process_group import ProcessGroup, ReduceOp
from simamp.framework.runtime import AmpLevel, Tracer, current_machine, runtime
from simamp.framework.streams import CUDAEvent, CUDAStream, _get_current_stream, _set_current_stream
from simamp.framework.tasks import Task, finish_tasks
from simamp.framework.tensor import Size, Tensor
from simamp.paddle.base.libpaddle import eager

__all__ = [
    "BFLOAT16",
    "FLOAT16",
    "FLOAT32",
    "AmpLevel",
    "CPUPlace",
    "CUDAEvent",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CUDAStream",
    "CustomPlace",
    "DataType",
    "DenseTensor",
    "Generator",
    "GlobalVarGetterSetterRegistry",
    "Partial",
    "Place",
    "Placement",
    "ProcessGroup",
    "ReduceOp",
    "Replicate",
    "Scope",
    "Shard",
    "Size",
    "Tensor",
    "Tracer",
    "VarDesc",
    "XPUPinnedPlace",
    "XPUPlace",
    "XPUVersion",
    "_device_synchronize",
    "_get_all_register_op_kernels",
    "_get_amp_attrs",
    "_get_amp_op_list",
    "_get_current_stream",
    "_get_phi_kernel_name",
    "_has_grad",
    "_is_all_prim_enabled",
    "_is_bwd_prim_enabled",
    "_is_eager_prim_enabled",
    "_is_fwd_prim_enabled",
    "_set_amp_op_list",
    "_set_current_stream",
    "_set_has_grad",
    "_set_warmup",
    "_xpu_device_synchronize",
    "broadcast_shape",
    "clear_low_precision_op_list",
    "cuda_empty_cache",
    "cudnn_version",
    "default_cpu_generator",
    "default_cuda_generator",
    "default_custom_device_generator",
    "default_xpu_generator",
    "device_empty_cache",
    "device_memory_stat_current_value",
    "device_memory_stat_peak_value",
    "device_memory_stat_reset_peak_value",
    "disable_signal_handler",
    "eager",
    "eager_assign_group_by_size",
    "finfo",
    "get_all_custom_device_type",
    "get_all_device_type",
    "get_available_custom_device",
    "get_available_device",
    "get_cublas_switch",
    "get_cuda_current_device_id",
    "get_cuda_device_count",
    "get_cudnn_switch",
    "get_custom_device_count",
    "get_device_properties",
    "get_low_precision_op_list",
    "get_xpu_current_device_id",
    "get_xpu_device_count",
    "get_xpu_device_op_list",
    "get_xpu_device_version",
    "globals",
    "gpu_memory_available",
    "grad_var_suffix",
    "host_memory_stat_current_value",
    "host_memory_stat_peak_value",
    "host_memory_stat_reset_peak_value",
    "iinfo",
    "is_bfloat16_supported",
    "is_compiled_with_avx",
    "is_compiled_with_brpc",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_cudnn_frontend",
    "is_compiled_with_custom_device",
    "is_compiled_with_deepep",
    "is_compiled_with_dist",
    "is_compiled_with_distribute",
    "is_compiled_with_flagcx",
    "is_compiled_with_ipu",
    "is_compiled_with_mkldnn",
    "is_compiled_with_mpi",
    "is_compiled_with_mpi_aware",
    "is_compiled_with_nccl",
    "is_compiled_with_onednn",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "is_float16_supported",
    "nccl_version",
    "set_checked_op_list",
    "set_cublas_switch",
    "set_cudnn_switch",
    "set_nan_inf_debug_path",
    "set_nan_inf_stack_limit",
    "set_printoptions",
    "set_skipped_op_list",
    "size_of_dtype",
    "supports_bfloat16",
    "task",
    "xpu_empty_cache",
]  # fmt: skip

VarDesc = SimpleNamespace(VarType=VarType)
_get_phi_kernel_name = phi_name


task = Task


def _device_synchronize(device_id: int = -1) -> None:
    """Only calls among ranks can still be under way."""
    finish_tasks()


_xpu_device_synchronize = _device_synchronize


def disable_signal_handler() -> None:
    """simamp installs none."""


def size_of_dtype(dtype: DTypeLike) -> int:
    return described_dtype(dtype).itemsize


def broadcast_shape(x_shape: list[int], y_shape: list[int]) -> list[int]:
    """A dynamic dimension, -1, gives way to any size but 1."""
    fixed = np.broadcast_shapes(*([abs(n) for n in shape] for shape in (x_shape, y_shape)))
    pairs = list(itertools.zip_longest(x_shape[::-1], y_shape[::-1]))[::-1]
    return [-1 if n == 1 and -1 in pair else n for n, pair in zip(fixed, pairs, strict=True)]


def _has_grad() -> bool:
    return current_machine().grad_enabled


def _set_has_grad(enabled: bool) -> None:
    current_machine().grad_enabled = enabled


def _is_fwd_prim_enabled() -> bool:
    """No op is ever decomposed into primitives."""
    return False


_is_all_prim_enabled = _is_bwd_prim_enabled = _is_eager_prim_enabled = _is_fwd_prim_enabled


class GlobalVarGetterSetterRegistry:
    """The Machine's flags."""

    def __getitem__(self, name: str) -> FlagValue:
        return runtime().flags[name]

    def __setitem__(self, name: str, value: FlagValue) -> None:
        runtime().set_flag(name, value)

    def __contains__(self, name: str) -> bool:
        return name in runtime().flags

    is_public = __contains__

    def get(self, name: str, default: FlagValue | None = None) -> FlagValue | None:
        return runtime().flags.get(name, default)

    def keys(self) -> set[str]:
        return set(runtime().flags)


def globals() -> GlobalVarGetterSetterRegistry:
    return GlobalVarGetterSetterRegistry()


def _set_warmup(warmup: bool) -> None:
    """This tunes Paddle's memory allocator, which has no counterpart here."""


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
    return bool(runtime().flags["FLAGS_cublas_allow_tf32"])


def set_cublas_switch(allow_tf32: bool) -> None:
    runtime().set_flag("FLAGS_cublas_allow_tf32", allow_tf32)


def get_cudnn_switch() -> bool:
    return bool(runtime().flags["FLAGS_cudnn_allow_tf32"])


def set_cudnn_switch(allow_tf32: bool) -> None:
    runtime().set_flag("FLAGS_cudnn_allow_tf32", allow_tf32)


@also_taking(device_id="device")
def default_cpu_generator(device: int | Place = 0) -> Generator:
    return Generator()


default_cuda_generator = default_xpu_generator = default_cpu_generator
default_custom_device_generator = default_cpu_generator

FLOAT16, BFLOAT16, FLOAT32 = DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT32
