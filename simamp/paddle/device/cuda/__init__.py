"""What a GPU says about itself."""

from typing import Any

from simamp.device.schema import Place
from simamp.framework.places import PlaceLike, device_at
from simamp.framework.tasks import finish_tasks
from simamp.paddle.base.core import get_cuda_device_count

__all__ = [
    "device_count", "empty_cache", "get_device_capability", "get_device_name",
    "max_memory_allocated", "max_memory_reserved", "memory_allocated", "memory_reserved",
    "reset_max_memory_allocated", "reset_max_memory_reserved", "synchronize",
]  # fmt: skip


def _gpu(device: PlaceLike) -> Place:
    return device_at(
        f"gpu:{device or 0}" if isinstance(device, int | None) else device
    ).paddle.place


def device_count() -> int:
    return get_cuda_device_count()


def get_device_capability(device: PlaceLike = None) -> tuple[int, int]:
    return _gpu(device).capability


def get_device_name(device: PlaceLike = None) -> str:
    return _gpu(device).reported_name


def synchronize(device: PlaceLike = None) -> None:
    """Only calls among ranks can still be under way."""
    finish_tasks()


def empty_cache() -> None:
    """There is no cache."""


def max_memory_allocated(device: PlaceLike = None) -> int:
    """Tensors live in the host's memory, so none of the card's is ever in use."""
    _gpu(device)
    return 0


max_memory_reserved = memory_allocated = memory_reserved = max_memory_allocated


def reset_max_memory_allocated(device: PlaceLike = None) -> None:
    _gpu(device)


reset_max_memory_reserved = reset_max_memory_allocated
