"""What Paddle's allocator reports."""

import sys


def device_memory_stat_current_value(kind: str, device_id: int) -> int:
    """Tensors live in numpy's memory, so none of Paddle's is ever in use."""
    return 0


def device_memory_stat_reset_peak_value(kind: str, device_id: int) -> None:
    """The peak is always 0."""


device_memory_stat_peak_value = device_memory_stat_current_value
host_memory_stat_current_value = host_memory_stat_peak_value = device_memory_stat_current_value
host_memory_stat_reset_peak_value = device_memory_stat_reset_peak_value


def gpu_memory_available() -> int:
    return sys.maxsize


def cuda_empty_cache() -> None:
    """There is no cache."""


device_empty_cache = xpu_empty_cache = cuda_empty_cache
