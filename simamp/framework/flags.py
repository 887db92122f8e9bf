"""Paddle's flags, with their defaults, by how simamp treats them."""

import os
from collections.abc import Mapping

from simamp.errors import InputError
from simamp.framework.lacking import lacks

FlagValue = bool | int | float | str

_HONOURED: dict[str, FlagValue] = {
    "FLAGS_call_stack_level": 1,
    "FLAGS_check_nan_inf": False,
    "FLAGS_check_nan_inf_level": 0,
    "FLAGS_cublas_allow_tf32": False,
    "FLAGS_cudnn_allow_tf32": True,
    "FLAGS_flash_attn_available": True,
    "FLAGS_gemm_use_half_precision_compute_type": False,
    "FLAGS_low_precision_op_list": 0,
    "FLAGS_mem_efficient_attn_available": True,
    "FLAGS_use_legacy_linear": False,
    "FLAGS_use_stride_kernel": True,
}
# These choose algorithms or manage memory. A simulation is deterministic and has neither.
_WITHOUT_EFFECT: dict[str, FlagValue] = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_benchmark": False,
    "FLAGS_benchmark_nccl": False,
    "FLAGS_conv2d_disable_cudnn": False,
    "FLAGS_conv_workspace_size_limit": 512,
    "FLAGS_cudnn_batchnorm_spatial_persistent": False,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_cudnn_exhaustive_search": False,
    "FLAGS_eager_communication_connection": False,
    "FLAGS_eager_delete_scope": True,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_embedding_deterministic": 0,
    "FLAGS_enable_async_trace": False,
    "FLAGS_enable_nccl_dynamic_check": False,
    "FLAGS_enable_pir_api": True,
    "FLAGS_enable_pir_in_executor": True,
    "FLAGS_enable_xccl_dynamic_check": False,
    "FLAGS_fast_eager_deletion_mode": True,
    "FLAGS_fraction_of_cpu_memory_to_use": 1.0,
    "FLAGS_fraction_of_gpu_memory_to_use": 0.92,
    "FLAGS_init_allocated_mem": False,
    "FLAGS_inner_op_parallelism": 0,
    "FLAGS_max_inplace_grad_add": 0,
    "FLAGS_memory_fraction_of_eager_deletion": 1.0,
    "FLAGS_nccl_blocking_wait": False,
    "FLAGS_new_executor_use_inplace": False,
    "FLAGS_paddle_num_threads": 1,
    "FLAGS_pir_apply_inplace_pass": True,
    "FLAGS_selected_gpus": "",
    "FLAGS_selected_xpus": "",
    "FLAGS_use_autotune": False,
    "FLAGS_use_cuda_malloc_async_allocator": False,
    "FLAGS_use_cuda_managed_memory": False,
    "FLAGS_use_shm_cache": False,
    "FLAGS_use_stream_safe_cuda_allocator": True,
    "FLAGS_use_stride_compute_kernel": True,
    "FLAGS_use_system_allocator": False,
    "FLAGS_use_virtual_memory_auto_growth": False,
}
# Any other value would change results in a way that is not modelled.
_FIXED: dict[str, FlagValue] = {
    "FLAGS_apply_pass_to_program": False,
    "FLAGS_enable_api_kernel_fallback": True,
    "FLAGS_enable_auto_parallel_align_mode": False,
    "FLAGS_enable_cublas_tensor_op_math": False,
    "FLAGS_flash_attn_version": 2,
    "FLAGS_npu_storage_format": False,
    "FLAGS_run_kp_kernel": False,
    "FLAGS_set_to_1d": False,
    "FLAGS_sort_sum_gradient": False,
    "FLAGS_use_accuracy_compatible_kernel": False,
    "FLAGS_use_fast_math": False,
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_onednn": False,
}
_DEFAULTS = _HONOURED | _WITHOUT_EFFECT | _FIXED
_TRUTH = dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n", "off"), False
)


def initial_flags(environment: Mapping[str, str]) -> dict[str, FlagValue]:
    flags = dict(_DEFAULTS)
    for name in flags.keys() & environment.keys():
        try:
            flags[name] = checked_flag(name, environment[name])
        except ValueError as error:
            raise InputError(f"environment variable {error}") from None
    return flags


def checked_flag(name: str, value: FlagValue) -> FlagValue:
    if name not in _DEFAULTS:
        raise ValueError(
            f"Flag {name} cannot set its value through this function: simamp lacks it."
        )
    kind = type(_DEFAULTS[name])
    try:
        value = (
            _TRUTH[value.strip().lower()]
            if kind is bool and isinstance(value, str)
            else kind(value)
        )
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f"{name} is {value!r}. Set it to a value like {_DEFAULTS[name]!r}."
        ) from None
    if name in _FIXED and value != _FIXED[name]:
        lacks(f"{name}={value}")
    return value


def is_on(variable: str, default: bool = False) -> bool:
    """For the switches that Paddle's Python reads from the environment, and `set_flags` lacks."""
    value = os.environ.get(variable)
    if value is None:
        return default
    if (truth := _TRUTH.get(value.strip().lower())) is None:
        raise InputError(f"environment variable {variable} is {value!r}. Set it to 0 or 1.")
    return truth
