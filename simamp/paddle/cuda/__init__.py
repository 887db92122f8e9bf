"""`paddle.device.cuda` and `paddle.device.amp`, where PyTorch programs look for them."""

from simamp.paddle.device import amp
from simamp.paddle.device.cuda import (
    device_count,
    empty_cache,
    get_device_capability,
    get_device_name,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    synchronize,
)

__all__ = [
    "amp", "device_count", "empty_cache", "get_device_capability", "get_device_name",
    "max_memory_allocated", "max_memory_reserved", "memory_allocated", "memory_reserved",
    "synchronize",
]  # fmt: skip
