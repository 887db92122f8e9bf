"""Devices as data: the descriptor schema, its validation, and lookup by name or path."""

from simamp.device.arithmetic import Arithmetic
from simamp.device.device import Device
from simamp.device.lookup import (
    all_devices,
    default_device,
    device_or_default,
    find_device,
    select_devices,
    told_apart,
)

__all__ = [
    "Arithmetic",
    "Device",
    "all_devices",
    "default_device",
    "device_or_default",
    "find_device",
    "select_devices",
    "told_apart",
]
