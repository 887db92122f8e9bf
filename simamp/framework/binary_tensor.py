"""Paddle's binary form of one tensor: a version, sequence offsets, a description and the values."""

import math
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from simamp.arithmetic.formats import BFLOAT16, Array
from simamp.framework.dtypes import VarType, numpy_dtype
from simamp.framework.unpickling import damaged

#: No pickle starts so.
FIRST_BYTE = b"\0"
#: The protobuf tags of the description's two fields.
_DTYPE, _DIMENSION = 0x08, 0x10
_PIECE_BYTES = 1 << 24


def write_tensor(file: BinaryIO, values: Array) -> None:
    """bfloat16 comes as its bits, in uint16."""
    kind = next(kind for kind in VarType if _holds(kind, values))
    numbers = [_DTYPE, kind.value, *(n for size in values.shape for n in (_DIMENSION, size))]
    description = b"".join(map(_varint, numbers))
    file.write(struct.pack("<IQIi", 0, 0, 0, len(description)) + description + values.tobytes())


def read_tensor(file: BinaryIO, source: object) -> Array:
    try:
        version, levels = struct.unpack("<IQ", _read(file, 12))
        for _ in range(levels):
            _read(file, *struct.unpack("<Q", _read(file, 8)))
        inner_version, length = struct.unpack("<II", _read(file, 8))
        tag, kind, *rest = _varints(_read(file, length))
        if version or inner_version or tag != _DTYPE or set(rest[::2]) - {_DIMENSION}:
            raise ValueError("it is neither a pickle nor a dense tensor")
        dtype, shape = _stored_dtype(VarType(kind)), rest[1::2]
        return np.frombuffer(_read(file, math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        raise damaged(source, str(error)) from None


def _stored_dtype(kind: VarType) -> np.dtype[np.generic]:
    dtype = numpy_dtype(kind)
    return np.dtype(np.uint16) if dtype == BFLOAT16 else dtype


def _holds(kind: VarType, values: Array) -> bool:
    try:
        return _stored_dtype(kind) == values.dtype
    except (ValueError, TypeError, KeyError, NotImplementedError):  # It names no dtype.
        return False


def _read(file: BinaryIO, count: int) -> bytearray:
    """In pieces, so that a wrong count claims no memory."""
    data = bytearray()
    while len(data) < count:
        if not (piece := file.read(min(count - len(data), _PIECE_BYTES))):
            raise ValueError("it is cut short")
        data += piece
    return data


def _varint(number: int) -> bytes:
    rest = number >> 7
    return bytes([number & 0x7F | 0x80]) + _varint(rest) if rest else bytes([number])


def _varints(data: bytearray) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0
        elif shift > 63:
            raise ValueError("a size is too large")
