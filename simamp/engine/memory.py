"""Memory that many tensors lie in side by side, as in a fused buffer of parameters or gradients."""

import math
from bisect import bisect_left, bisect_right

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.engine.tensor import Storage


class Memory:
    """A flat allocation, held as a row of arrays that are never written to.

    A write puts its array into the row, and copies no values. A read across several arrays joins
    them for good. So updating every part and then reading the whole costs one copy in all.
    """

    def __init__(self, array: Array) -> None:
        self.size, self.dtype = array.size, array.dtype
        self.writes = 0
        self._starts, self._pieces = [0], [array.reshape(-1)]

    def read(self, start: int, stop: int) -> Array:
        first, last = bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)
        if last - first <= 1:
            return self._pieces[first][start - self._starts[first] : stop - self._starts[first]]
        span = self._span(start, stop)
        joined = np.concatenate(self._pieces[span])
        self._starts[span], self._pieces[span] = [start], [joined]
        return joined

    def write(self, start: int, array: Array) -> None:
        if array.size:
            span = self._span(start, start + array.size)
            self._starts[span], self._pieces[span] = [start], [array.reshape(-1)]
            self.writes += 1

    def _span(self, start: int, stop: int) -> slice:
        """The pieces that make up exactly this range."""
        return slice(self._cut(start), self._cut(stop))

    def _cut(self, at: int) -> int:
        """The index of the piece that starts here, splitting one if need be."""
        if at == self.size:
            return len(self._starts)
        index = bisect_right(self._starts, at) - 1
        if not (inside := at - self._starts[index]):
            return index
        piece = self._pieces[index]
        self._pieces[index : index + 1] = piece[:inside], piece[inside:]
        self._starts.insert(index + 1, at)
        return index + 1


class Window(Storage):
    """A storage that is a stretch of some memory. It has a version of its own.

    A storage turns into one in place, since the tape and other tensors may already hold it.
    Most never do, and keep their array in a plain attribute.
    """

    memory: Memory
    start: int
    _outline: Array
    #: The memory's count of writes when it was last read, and what that gave.
    _last_read: tuple[int, Array] | None

    def __init__(self, memory: Memory, start: int, shape: tuple[int, ...]) -> None:
        if start + math.prod(shape) > memory.size:
            raise ValueError(
                f"(PreconditionNotMet) A tensor of shape {list(shape)} at element {start} is out "
                f"of the bounds of its memory, which has {memory.size}."
            )
        self.memory, self.start, self._last_read = memory, start, None
        self._outline = np.broadcast_to(np.zeros((), memory.dtype), shape)

    @staticmethod
    def over(storage: Storage) -> "Window":
        """The storage itself, with its values in memory that others can share a part of."""
        if not isinstance(storage, Window):
            array = np.asarray(storage.array)
            return Window(Memory(array), 0, array.shape).replace(storage)
        return storage

    def replace(self, storage: Storage) -> "Window":
        """Make `storage` look where this one does, for all who hold it."""
        storage.__class__ = Window
        vars(storage).pop("array", None)
        assert isinstance(storage, Window)
        storage.memory, storage.start = self.memory, self.start
        storage._outline, storage._last_read = self._outline, None
        return storage

    @property
    def outline(self) -> Array:
        return self._outline

    @property
    def array(self) -> Array:
        memory, outline = self.memory, self._outline
        if self._last_read is None or self._last_read[0] != memory.writes:
            flat = memory.read(self.start, self.start + outline.size)
            self._last_read = memory.writes, flat.reshape(outline.shape)
        return self._last_read[1]

    @array.setter
    def array(self, array: Array) -> None:
        """Given anything but values, it lets the memory go, and is a plain storage again."""
        if isinstance(array, np.ndarray):
            self.memory.write(self.start, array)
            self._last_read = self.memory.writes, array
        else:
            del self.memory, self._last_read
            self.__class__ = Storage
            self.array = array
