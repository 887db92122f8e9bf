"""Paddle's two enumerations of dtypes, and the many ways in which callers name one."""

from enum import Enum
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from simamp.arithmetic.formats import BFLOAT16, BY_NAME, DType
from simamp.framework.lacking import lacks


class NumberedEnum(Enum):
    """Converts and compares like an enumeration bound from C++."""

    def __int__(self) -> int:
        return self.value

    def __lt__(self, other: "NumberedEnum") -> bool:
        return int(self) < int(other)

    def __le__(self, other: "NumberedEnum") -> bool:
        return int(self) <= int(other)


class DataType(NumberedEnum):
    BOOL = 1
    UINT8 = 2
    INT8 = 3
    INT16 = 5
    INT32 = 7
    INT64 = 9
    FLOAT32 = 10
    FLOAT64 = 11
    FLOAT16 = 15
    BFLOAT16 = 16

    def __str__(self) -> str:
        return f"paddle.{self.name.lower()}"


class VarType(NumberedEnum):
    """The old IR's names."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    UINT8 = 20
    INT8 = 21
    BF16 = 22

    def __str__(self) -> str:
        return f"paddle.{_NUMPY[self].name}"


DTypeLike = Any

_NUMPY: dict[Any, DType] = {
    **BY_NAME,
    **{dtype: dtype for dtype in BY_NAME.values()},
    **{member: BY_NAME[member.name.lower()] for member in DataType},
    **{m: BY_NAME[m.name.lower().replace("fp", "float").replace("bf", "bfloat")] for m in VarType},
    # numpy has no bfloat16, so Paddle hands its bits around as uint16.
    "uint16": BFLOAT16,
    np.dtype(np.uint16): BFLOAT16,
}
_PADDLE = {_NUMPY[member]: member for member in DataType}


def numpy_dtype(dtype: DTypeLike) -> DType:
    try:
        return _NUMPY[dtype]
    except KeyError:
        pass
    try:
        found = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"{dtype!r} is not a dtype.") from None
    return _NUMPY[found] if found in _NUMPY else lacks(f"the dtype {found}")


def paddle_dtype(dtype: DType) -> DataType:
    return _PADDLE[dtype]


class FloatInfo(NamedTuple):
    min: float
    max: float
    eps: float
    resolution: float
    smallest_normal: float
    tiny: float
    bits: int
    dtype: str


class IntInfo(NamedTuple):
    min: int
    max: int
    bits: int
    dtype: str


def finfo(dtype: DTypeLike) -> FloatInfo:
    found = numpy_dtype(dtype)
    info = ml_dtypes.finfo(found)  # type: ignore[no-untyped-call]
    low, high, eps, tiny = map(float, (info.min, info.max, info.eps, info.tiny))
    return FloatInfo(low, high, eps, 1 / 10**info.precision, tiny, tiny, info.bits, found.name)


def iinfo(dtype: DTypeLike) -> IntInfo:
    info = np.iinfo(numpy_dtype(dtype))
    return IntInfo(info.min, info.max, info.bits, info.dtype.name)
