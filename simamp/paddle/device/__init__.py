"""Choosing and asking about the device."""

import sys
from contextlib import AbstractContextManager
from types import ModuleType, SimpleNamespace
from typing import Any

from simamp.framework.dtypes import DataType
from simamp.framework.places import Place, PlaceLike, current_place, device_at, place_of
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor
from simamp.paddle.amp import GradScaler, auto_cast
from simamp.paddle.base import core
from simamp.paddle.base.core import (
    XPUPlace,
    get_all_custom_device_type,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from simamp.paddle.device import cuda
from simamp.paddle.device.cpu import (
    device_count,
    max_memory_allocated,
    max_memory_reserved,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
)
from simamp.paddle.device.cuda import empty_cache, synchronize

__all__ = [
    "XPUPlace", "_convert_to_place", "amp", "cuda", "device_count", "empty_cache",
    "get_all_custom_device_type", "get_cudnn_version", "get_device", "is_compiled_with_cuda",
    "is_compiled_with_custom_device", "is_compiled_with_rocm", "is_compiled_with_xpu",
    "max_memory_allocated", "max_memory_reserved", "memory_allocated", "memory_reserved",
    "reset_max_memory_allocated", "reset_max_memory_reserved", "set_device", "synchronize",
]  # fmt: skip


def set_device(device: PlaceLike) -> Place:
    current_machine().place = device_at(device)
    return current_place()


def get_device(input: Tensor | None = None) -> str | int:
    if input is None:
        return current_place().device_string()
    return -1 if input.place.is_cpu_place() else input.place.get_device_id()


def _convert_to_place(device: PlaceLike) -> PlaceLike:
    return place_of(device_at(device)) if isinstance(device, str) else device


def get_cudnn_version() -> int | None:
    return core.cudnn_version() if is_compiled_with_cuda() else None


memory_allocated = memory_reserved = max_memory_allocated


def _cuda_autocast(
    enabled: bool = True, dtype: str | DataType = "float16", cache_enabled: bool = True
) -> AbstractContextManager[None]:
    return auto_cast(enable=enabled, dtype=dtype)


#: AMP under the names that PyTorch programs use.
amp = sys.modules[f"{__name__}.amp"] = ModuleType(f"{__name__}.amp")
vars(amp).update(
    GradScaler=GradScaler,
    auto_cast=auto_cast,
    autocast=_cuda_autocast,
    autocast_mode=SimpleNamespace(autocast=_cuda_autocast),
)
