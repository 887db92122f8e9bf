"""Where a tensor lies in memory, and tensors that lie in another's: what fused buffers rest on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from simamp.arithmetic.formats import Array, DType
from simamp.engine.memory import Window
from simamp.framework.lacking import lacks, refuse
from simamp.framework.tasks import finish_tasks
from simamp.framework.tensor import Tensor, method


def window_at(source: Tensor, start: int, shape: tuple[int, ...]) -> Window:
    """The memory of `source` from its element `start` on, seen in this shape."""
    whole = Window.over(source._storage)
    if source._view is not None:
        if not is_stretch(source):
            lacks("sharing part of a tensor that is strided, or a view in another dtype")
        start += _offset_in_storage(source) // whole.memory.dtype.itemsize
    return Window(whole.memory, whole.start + start, shape)


def is_stretch(x: Tensor) -> bool:
    """Its values are a stretch of its memory, in order."""
    layout = _laid_out(x)
    return layout.flags.c_contiguous and layout.dtype == x._storage.outline.dtype


def move_into(x: Tensor, window: Window) -> None:
    """Make `x` lie there. Its detached twins follow, and so does what the tape keeps of it."""
    finish_tasks(writing_to=x)  # Or their results would land in the new place.
    if x._view is None:
        window.replace(x._storage)
    else:
        x._storage, x._view, x._viewed = window, None, None


def eager_assign_group_by_size(
    tensors: Sequence[Tensor],
    is_sparse_gradient: Sequence[bool],
    group_size_limits: Sequence[int] = (25 << 20,),
    tensor_indices: Sequence[int] = (),
) -> list[list[int]]:
    """Which tensors share a buffer. Each dtype fills one up to each limit in turn, in bytes."""
    refuse("base.core.eager_assign_group_by_size", tensor_indices=tensor_indices or None)
    groups: list[list[int]] = []
    filling: dict[DType, list[int]] = {}
    filled: Counter[DType] = Counter()
    held: Counter[DType] = Counter()
    for index, (x, is_sparse) in enumerate(zip(tensors, is_sparse_gradient, strict=True)):
        if is_sparse:
            groups.append([index])
            continue
        if (dtype := x._outline.dtype) not in filling:
            groups.append(filling.setdefault(dtype, []))
        filling[dtype].append(index)
        held[dtype] += x.size * dtype.itemsize
        if held[dtype] >= group_size_limits[min(filled[dtype], len(group_size_limits) - 1)]:
            del filling[dtype], held[dtype]
            filled[dtype] += 1
    return groups


@method
def _share_buffer_to(self: Tensor, other: Tensor) -> None:
    """`other` keeps its shape, and sees the first of this tensor's values."""
    if not self._is_initialized():
        if not self.size:
            return
        raise ValueError(f"(InvalidArgument) Tensor {self.name} has not been initialized!")
    if not _laid_out(self).flags.c_contiguous:
        raise ValueError(f"(InvalidArgument) Tensor {self.name} is not contiguous.")
    shape = other._outline.shape
    is_shapeless = not other._is_initialized() and shape in ((), (0,))
    move_into(other, window_at(self, 0, self._outline.shape if is_shapeless else shape))
    other._put(self.place)


@method
def _unsafe_share_buffer_to(self: Tensor, other: Tensor) -> None:
    """Paddle skips its check of the layout, and `other` misreads a strided tensor. Not so here."""
    if self._is_initialized() and other._outline.shape == self._outline.shape:
        other._share(self)
        other._put(self.place)
    else:
        _share_buffer_to(self, other)


def _holder(x: Tensor) -> object:
    return x._storage.memory if isinstance(x._storage, Window) else x._storage


@method
def _is_shared_buffer_with(self: Tensor, other: Tensor) -> bool:
    return self._is_initialized() and _holder(self) is _holder(other)


@method
def _is_shared_underline_tensor_with(self: Tensor, other: Tensor) -> bool:
    return self._is_initialized() and self._storage is other._storage and self._view is other._view


def _blank(x: Tensor) -> Array:
    """An array like the storage's, as Paddle would order it. Its values are never read."""
    outline = x._storage.outline
    return np.empty(outline.shape, outline.dtype)


def _laid_out(x: Tensor, blank: Array | None = None) -> Array:
    blank = _blank(x) if blank is None else blank
    return blank if x._view is None else x._view(blank)


def _offset_in_storage(x: Tensor) -> int:
    blank = _blank(x)
    return _laid_out(x, blank).ctypes.data - blank.ctypes.data


@method
def get_strides(self: Tensor) -> list[int]:
    return [step // self.element_size() for step in _laid_out(self).strides]


@method
def stride(self: Tensor, dim: int | None = None, /) -> list[int] | int:
    return get_strides(self) if dim is None else get_strides(self)[dim]


@method
def _offset(self: Tensor) -> int:
    """In bytes."""
    storage = self._storage
    before = storage.start * storage.memory.dtype.itemsize if isinstance(storage, Window) else 0
    return before + _offset_in_storage(self)


@method
def data_ptr(self: Tensor) -> int:
    """No address, but equal for two tensors exactly when theirs would be."""
    if isinstance(self._storage.outline, np.ndarray):
        Window.over(self._storage)  # Or slicing it later would change the answer.
    return (id(_holder(self)) << 40) + _offset(self)


@method
def _holder_size(self: Tensor) -> int:
    if isinstance(storage := self._storage, Window):
        return storage.memory.size * storage.memory.dtype.itemsize
    return _blank(self).nbytes if self._is_initialized() else 0


setattr(Tensor, "strides", property(get_strides))  # noqa: B010
setattr(Tensor, "offset", property(_offset))  # noqa: B010
