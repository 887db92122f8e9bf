"""The dtypes by name, and their limits."""

from simamp.framework.dtypes import DataType as dtype
from simamp.framework.dtypes import finfo, iinfo

__all__ = [
    "bfloat16", "bool", "dtype", "finfo", "float16", "float32", "float64", "iinfo", "int8", "int16",
    "int32", "int64", "uint8",
]  # fmt: skip


bool, uint8, int8, int16, int32, int64, float32, float64, float16, bfloat16 = dtype
