"""Paddle's `DenseTensor`: the memory under a tensor, which may also be shared or given up."""

import math
from typing import NoReturn, Self

import numpy as np

from simamp.arithmetic.formats import Array, DType
from simamp.framework.buffers import is_stretch, move_into, window_at
from simamp.framework.dtypes import DataType
from simamp.framework.lacking import lacks
from simamp.framework.moment_scales import scale_of, set_scale
from simamp.framework.places import Place, device_at
from simamp.framework.tensor import Tensor, imported, method
from simamp.framework.unallocated import unallocated


class DenseTensor:
    """As `tensor.get_tensor()` gives it. Changing it changes the tensor."""

    def __init__(self) -> None:
        self._owner = Tensor._of(unallocated(), device_at("cpu"))

    @classmethod
    def _under(cls, owner: Tensor) -> Self:
        dense = object.__new__(cls)
        dense._owner = owner
        return dense

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self._owner, dtype)

    def set(
        self, array: "Array | DenseTensor", place: Place | None = None, zero_copy: bool = False
    ) -> None:
        if place is not None and not self._is_initialized():
            self._owner._put(place)
        self._owner._write(imported(array._owner if isinstance(array, DenseTensor) else array))

    def shape(self) -> list[int]:
        return list(self._owner.shape)

    _get_dims = shape

    def _set_dims(self, dims: list[int]) -> None:
        owner = self._owner
        if self._is_initialized():
            move_into(owner, window_at(owner, 0, tuple(dims)))
        else:
            owner._rebind(unallocated(dims, owner._array.dtype))

    def _dtype(self) -> DataType:
        return self._owner.dtype

    def _place(self) -> Place:
        return self._owner.place

    def get_xpu_scale_value(self) -> float:
        return float(scale_of(self._owner)._array[0])

    def set_xpu_scale_value(self, value: float) -> None:
        set_scale(self._owner, value)

    def _layout(self) -> str:
        return "NCHW"

    def _numel(self) -> int:
        return self._owner.size

    def _is_initialized(self) -> bool:
        return self._owner._is_initialized()

    def _clear(self) -> None:
        """Give the memory up, as do its detached twins but not its slices. The shape stays."""
        owner = self._owner
        empty = unallocated(owner._outline.shape, owner._outline.dtype)
        if owner._view is None:
            owner._storage.array = empty
        else:
            owner._rebind(empty)

    def _slice(self, begin: int, end: int) -> "DenseTensor":
        owner = self._owner
        shape = owner._outline.shape
        if not shape or not 0 <= begin < end <= shape[0]:
            raise IndexError(f"(OutOfRange) There are no rows {begin}:{end} in {self.shape()}.")
        rows = Tensor._of(unallocated(), owner._place)
        rows._pinned, row = owner._pinned, shape[1:]
        move_into(rows, window_at(owner, int(begin) * math.prod(row), (int(end - begin), *row)))
        return self._under(rows)

    def _share_data_with(self, other: "DenseTensor") -> Self:
        source = other._owner
        if isinstance(source._outline, np.ndarray) and is_stretch(source):
            move_into(self._owner, window_at(source, 0, source._outline.shape))
            self._owner._storage.share_version(source._storage)
        else:
            self._owner._share(source)
        self._owner._put(other._place())
        return self

    _share_data_nocheck_with = _share_data_with

    def _copy_from(self, other: "DenseTensor", place: Place, batch_size: int = -1) -> None:
        array = other._owner._array
        self._owner._write(array if batch_size == -1 else array[:batch_size])
        self._owner._put(place)

    def _copy(self, place: Place) -> "DenseTensor":
        copy = DenseTensor()
        copy._copy_from(self, place)
        return copy

    def _to_dlpack(self) -> NoReturn:
        lacks("DLPack, since its tensors cannot share memory with another library")

    def _share_cuda(self) -> tuple[object, ...]:
        """What another process would need. Fused buffers always ask, but none can open it."""
        owner = self._owner
        size = owner.size * owner.element_size()
        return b"", owner._offset(), size, owner.dtype, self.shape(), self.lod(), owner.place

    def lod(self) -> list[list[int]]:
        return []


@method
def get_tensor(self: Tensor) -> DenseTensor:
    return DenseTensor._under(self)
