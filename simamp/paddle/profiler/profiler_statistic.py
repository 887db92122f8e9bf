"""The orders in which a profile's summary can be listed."""

from enum import Enum

__all__ = ["SortedKeys"]

SortedKeys = Enum(
    "SortedKeys", "CPUTotal CPUAvg CPUMax CPUMin GPUTotal GPUAvg GPUMax GPUMin", start=0
)
