"""Automatic mixed precision."""

from typing import Any

from simamp.framework.places import PlaceLike, device_at
from simamp.paddle.amp import accuracy_compare, debugging, grad_scaler
from simamp.paddle.amp.amp_lists import black_list, white_list
from simamp.paddle.amp.auto_cast import (
    amp_decorate,
    amp_guard,
    auto_cast,
    autocast,
    decorate,
    get_autocast_dtype,
    is_autocast_enabled,
)
from simamp.paddle.amp.grad_scaler import AmpScaler, GradScaler, OptimizerState
from simamp.paddle.base.framework import _current_expected_place, _get_paddle_place

__all__ = [
    "AmpScaler", "GradScaler", "OptimizerState", "_current_expected_place", "_get_paddle_place",
    "accuracy_compare", "amp_decorate", "amp_guard", "auto_cast", "autocast", "black_list",
    "debugging", "decorate", "get_autocast_cpu_dtype", "get_autocast_dtype",
    "get_autocast_gpu_dtype", "grad_scaler", "is_autocast_enabled", "is_bfloat16_supported",
    "is_float16_supported", "white_list",
]  # fmt: skip

get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype


def is_float16_supported(device: PlaceLike = None) -> bool:
    """What the device reports, which is not always what `auto_cast` allows."""
    return "float16" in device_at(device).paddle.amp.reported_dtypes


def is_bfloat16_supported(device: PlaceLike = None) -> bool:
    return "bfloat16" in device_at(device).paddle.amp.reported_dtypes
