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
    from simamp.engine.tape import Edge

View = Callable[[Array], Array]


class Storage:
    #: A box for the version, so that storages can share one. Most never need it.
    _writes: list[int] | None = None

    def __init__(self, array: Array) -> None:
        self.array = array

    @property
    def outline(self) -> Array:
        """Has the array's shape and dtype. Unlike its values, these cost nothing to find."""
        return self.array

    @property
    def version(self) -> int:
        """How many in-place ops have written to it. Optimizers and `set_value` do not count."""
        return self._writes[0] if self._writes else 0

    @version.setter
    def version(self, version: int) -> None:
        self._writes = self._writes or [0]
        self._writes[0] = version

    def share_version(self, other: "Storage") -> None:
        self._writes = other._writes = other._writes or [0]


class BaseTensor:
    """A framework subclasses this, and adds its own names."""

    _storage: Storage
    _place: Device
    #: Where its gradient goes. A leaf has none until one is needed.
    _edge: "Edge | None" = None
    _grad: "BaseTensor | None" = None
    #: `_grad` holds cleared zeros, which the next gradient replaces.
    _grad_is_cleared = False
    #: A framework would keep only the rows of its gradient that were read.
    _has_sparse_gradient = False
    _stop_gradient = True
    #: It is another tensor's gradient.
    _is_gradient = False
    _view: View | None = None
    #: The array that the storage last held, and its view.
    _viewed: tuple[Array, Array] | None = None

    @classmethod
    def _of(cls, array: Array, place: Device) -> Self:
        """Construct without the subclass's own constructor, which belongs to its users."""
        tensor = object.__new__(cls)
        tensor._storage = Storage(array)
        tensor._place = place
        return tensor

    def _new_gradient(self, array: Array) -> "BaseTensor":
        return self._of(array, self._place)

    @property
    def _array(self) -> Array:
        array = self._storage.array
        if self._view is None:
            return array
        if self._viewed is None or self._viewed[0] is not array:
            self._viewed = array, self._view(array)
        return self._viewed[1]

    @property
    def _outline(self) -> Array:
        return self._storage.outline if self._view is None else self._array

    def _is_initialized(self) -> bool:
        return True

    def _share(self, other: "BaseTensor", view: View | None = None) -> None:
        """Become `other`, or a view of it, as far as storage goes."""
        outer = other._view
        self._storage, self._viewed = other._storage, None
        self._view = (lambda array: view(outer(array))) if view and outer else view or outer

    def _rebind(self, array: Array) -> None:
        """Take new values, and leave the tensors that shared the old ones as they are."""
        self._storage, self._view, self._viewed = Storage(array), None, None

    def _write(self, array: Array) -> None:
        """Set the values, for every tensor that shares them."""
        old = self._outline
        if array.shape != old.shape or array.dtype != old.dtype:
            self._rebind(array)
        elif self._view is None:
            # In C order, or the views of it would no longer be views.
            is_strided = isinstance(array, np.ndarray) and not array.flags.c_contiguous
            self._storage.array = np.array(array, order="C") if is_strided else array
        else:
            whole = np.array(self._storage.array, order="C")
            self._view(whole)[...] = array
            self._storage.array = whole
