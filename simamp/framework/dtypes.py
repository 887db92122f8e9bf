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
    UNDEFINED = 0
    BOOL = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    UINT32 = 6
    INT32 = 7
    UINT64 = 8
    INT64 = 9
    FLOAT32 = 10
    FLOAT64 = 11
    COMPLEX64 = 12
    COMPLEX128 = 13
    PSTRING = 14
    FLOAT16 = 15
    BFLOAT16 = 16
    FLOAT8_E4M3FN = 17
    FLOAT8_E5M2 = 18
    ALL_DTYPE = UNDEFINED

    def __str__(self) -> str:
        if self in (DataType.UNDEFINED, DataType.PSTRING):
            return f"DataType.{self.name}"
        return "paddle.bfloat16" if self is DataType.UINT16 else f"paddle.{self.name.lower()}"


class VarType(NumberedEnum):
    """The old IR's names, for dtypes and for kinds of variable."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    DENSE_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    DENSE_TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    RAW = 17
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24
    STRING = 25
    STRINGS = 26
    VOCAB = 27
    SPARSE_COO = 30
    FP8_E4M3FN = 32
    FP8_E5M2 = 33
    UINT16 = 36
    UINT32 = 37
    UINT64 = 38

    def __str__(self) -> str:
        if self in _NEWER and self.value < VarType.UINT16.value:
            return str(_NEWER[self])
        return {"RAW": "paddle.raw", "STRING": "paddle.pstring"}.get(
            self.name, f"VarType.{self.name}"
        )


DTypeLike = DataType | VarType | DType | str | type | None

_NEWER = {
    old: DataType[name]
    for old in VarType
    if (name := old.name.replace("FP", "FLOAT").replace("BF", "BFLOAT")) in DataType.__members__
}
OLDER = {new: old for old, new in _NEWER.items()}
#: The dtypes that tensors can have. The others can only be named and compared.
_PADDLE = {dtype: DataType[name.upper()] for name, dtype in BY_NAME.items()}
_NUMPY: dict[Any, DType] = {
    **BY_NAME,
    **{dtype: dtype for dtype in _PADDLE},
    **{member: dtype for dtype, member in _PADDLE.items()},
    **{OLDER[member]: dtype for dtype, member in _PADDLE.items()},
    # numpy has no bfloat16, so Paddle hands its bits around as uint16.
    "uint16": BFLOAT16,
    np.dtype(np.uint16): BFLOAT16,
}


def data_type(dtype: DTypeLike) -> DataType:
    """Any of Paddle's dtypes, whether or not simamp can compute in it."""
    if isinstance(dtype, DataType):
        return dtype
    try:
        found = _NEWER[dtype] if isinstance(dtype, VarType) else np.dtype(dtype)
    except (KeyError, TypeError):
        raise TypeError(f"{dtype!r} is not a dtype.") from None
    if isinstance(found, DataType):
        return found
    name = _NUMPY.get(found, found).name
    return DataType.__members__.get(name.upper()) or lacks(f"the dtype {found}")


def numpy_dtype(dtype: DTypeLike) -> DType:
    try:
        return _NUMPY[dtype]
    except KeyError:
        found = data_type(dtype)
    return _NUMPY[found] if found in _NUMPY else lacks(f"the dtype {found.name.lower()}")


def described_dtype(dtype: DTypeLike) -> DType:
    """numpy's dtype of the same size and limits."""
    return np.dtype(data_type(dtype).name.lower())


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
    found = described_dtype(dtype)
    info = ml_dtypes.finfo(found)  # type: ignore[no-untyped-call]
    low, high, eps, tiny = map(float, (info.min, info.max, info.eps, info.tiny))
    return FloatInfo(low, high, eps, 1 / 10**info.precision, tiny, tiny, info.bits, found.name)


def iinfo(dtype: DTypeLike) -> IntInfo:
    info = np.iinfo(described_dtype(dtype))
    return IntInfo(info.min, info.max, info.bits, info.dtype.name)
