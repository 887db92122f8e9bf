"""What a pickle gets in place of numpy's constructors.

Given the right state, the real ones would take the file's bytes for pointers. These describe each
dtype anew, from its parts, and check an array's contents against it.
"""

import math
from typing import Any

import numpy as np


class PickledType:
    def __init__(self, code: str, *flags: object) -> None:
        if not isinstance(code, str) or not code.isalnum():
            raise TypeError("this is no dtype")
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufcSUVOMm":
            raise TypeError(f"arrays of {self.dtype} are not supported")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, order, subarray, names, fields, size, *rest = state
        kind, order = self.dtype.kind, ">" if order == ">" else "<"
        if subarray is not None:
            self.dtype = np.dtype((subarray[0].dtype, subarray[1]))
        elif names is not None:
            layout = {
                "names": list(names),
                "formats": [fields[name][0].dtype for name in names],
                "offsets": [fields[name][1] for name in names],
                "itemsize": size,
            }
            self.dtype = np.dtype(layout)  # type: ignore[call-overload]
        elif kind in "Mm":
            unit, count = rest[-1][1][:2]
            self.dtype = np.dtype(f"{order}{kind}8[{count:d}{as_bytes(unit).decode()}]")
        else:
            self.dtype = self.dtype.newbyteorder(order)  # type: ignore[arg-type]


class PickledArray(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        shape, kind, is_fortran, data = state[-4:]
        dtype = _dtype_of(kind)
        if not dtype.hasobject:
            data = as_bytes(data)
        elif type(data) is not list or len(data) != math.prod(shape):
            raise ValueError("an array's objects do not fill its shape")
        checked: Any = 1, tuple(shape), dtype, bool(is_fortran), data
        super().__setstate__(checked)


def empty_array(*ignored: object) -> PickledArray:
    return PickledArray((0,))


def array_from_buffer(
    data: Any, kind: PickledType, shape: Any, order: Any, axes: Any = None
) -> PickledArray:
    """How protocol 5 stores an array."""
    flat = np.frombuffer(data, _dtype_of(kind))
    array = (
        flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)
    )
    return array.view(PickledArray).copy("K")


def scalar(kind: PickledType, data: Any = b"") -> Any:
    dtype = _dtype_of(kind)
    return np.frombuffer(as_bytes(data), dtype).copy()[0] if dtype.itemsize else dtype.type()


def as_bytes(data: Any) -> bytes:
    """Python 2 wrote bytes as text."""
    if isinstance(data, bytes):
        return data
    return data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))


def _dtype_of(kind: PickledType) -> np.dtype[Any]:
    if type(kind) is not PickledType:
        raise TypeError("this is no dtype")
    return kind.dtype
