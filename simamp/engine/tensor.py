"""The engine's tensor: values, a place, and a position on the tape.

Arrays are never written to. An in-place op swaps the array inside a shared storage, so views see
the change, while the tape and listeners can keep what they were given without copying it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Device

if TYPE_CHECKING:
    from simamp.engine.tape import Node

View = Callable[[Array], Array]


class Storage:
    __slots__ = ("array",)

    def __init__(self, array: Array) -> None:
        self.array = array


class BaseTensor:
    """A framework subclasses this, and adds its own names."""

    #: The op call that made it, or None for a leaf.
    _node: "Node | None" = None
    _grad: Self | None = None
    _view: View | None = None
    _stop_gradient = True
    #: Keep the gradient in `_grad` although the tensor is no leaf.
    _retains_grad = False

    def __init__(self, array: Array, place: Device) -> None:
        self._storage = Storage(array)
        self._place = place

    @classmethod
    def _of(cls, array: Array, place: Device) -> Self:
        """Construct without the subclass's own constructor, which belongs to its users."""
        tensor = object.__new__(cls)
        tensor._storage = Storage(array)
        tensor._place = place
        return tensor

    @property
    def _array(self) -> Array:
        array = self._storage.array
        return array if self._view is None else self._view(array)

    def _share(self, other: "BaseTensor", view: View | None = None) -> None:
        """Become `other`, or a view of it, as far as storage goes."""
        outer = other._view
        self._storage = other._storage
        self._view = (lambda array: view(outer(array))) if view and outer else view or outer

    def _write(self, array: Array) -> None:
        """Set the values, for every tensor that shares them."""
        old = self._array
        if (array.shape, array.dtype) != (old.shape, old.dtype):
            self._storage, self._view = Storage(array), None
        elif self._view is None:
            self._storage.array = array
        else:
            whole = np.array(self._storage.array, order="C")
            self._view(whole)[...] = array
            self._storage.array = whole
