"""Counting cards and their memory. Paddle takes these from the module of its build's device."""

from simamp.framework.places import PlaceLike, device_at
from simamp.paddle.base import core

__all__ = [
    "device_count", "max_memory_allocated", "max_memory_reserved", "reset_max_memory_allocated",
    "reset_max_memory_reserved",
]  # fmt: skip


def device_count() -> int:
    return len(core.get_available_device())


def max_memory_allocated(device: PlaceLike = None) -> int:
    """Tensors live in the host's memory, so none of the card's is ever in use."""
    device_at(device)
    return 0


def reset_max_memory_allocated(device: PlaceLike = None) -> None:
    device_at(device)


max_memory_reserved = max_memory_allocated
reset_max_memory_reserved = reset_max_memory_allocated
