"""The members of Tensor that Paddle's own Python relies on: its memory, gradient and kind."""

import hashlib
from collections.abc import Callable

from simamp.engine.tape import Leaf, edge_to
from simamp.framework.dense import DenseTensor, get_tensor
from simamp.framework.dtypes import VarType
from simamp.framework.gradients import clear_gradient
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.places import Place, pinned_place
from simamp.framework.tensor import Tensor, method
from simamp.framework.unallocated import unallocated

# Sharing and copying


@method
def _share_underline_tensor_to(self: Tensor, other: Tensor) -> None:
    other._share(self)
    other._put(self.place)


@method
def _new_shared_tensor(self: Tensor, retain_holder: bool = True) -> Tensor:
    """Another handle on the same values, whose gradient goes where this one's does."""
    twin = self.detach()
    if not retain_holder:
        twin._rebind(unallocated(self._array.shape, self._array.dtype))
    if not self._stop_gradient:
        twin._edge, twin._stop_gradient = edge_to(self), False
    return twin


@method
def _copy_to(self: Tensor, place: Place, blocking: bool) -> Tensor:
    copy = Tensor._of(self._array, self._place)
    copy._put(place)
    copy.persistable = self.persistable
    return copy


@method
def pin_memory(self: Tensor, blocking: bool = True) -> Tensor:
    if self._pinned:
        return self
    pinned = _copy_to(self, pinned_place(), blocking)
    pinned._stop_gradient = self._stop_gradient
    return pinned


@method
def _slice(self: Tensor, begin_idx: int, end_idx: int) -> Tensor:
    return get_tensor(self)._slice(begin_idx, end_idx)._owner


@method
def reconstruct_from_(self: Tensor, other: Tensor) -> None:
    """Become `other` in all but name."""
    _share_underline_tensor_to(other, self)
    self._edge, self._grad, self._stop_gradient = other._edge, other._grad, other._stop_gradient


@method
def _apply(self: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    return function(self)


@method
def _apply_(self: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    self._write(function(self)._array)
    return self


@method
def _use_gpudnn(self: Tensor, use_gpudnn: bool = True) -> Tensor:
    """The descriptor chooses the kernel, so the hint gives back the same tensor."""
    return self


# Giving memory up


@method
def _clear(self: Tensor) -> None:
    _clear_dataptr(self)
    self._edge = self._grad = None


@method
def _clear_dataptr(self: Tensor) -> None:
    self._rebind(unallocated())


@method
def _clear_data(self: Tensor) -> None:
    get_tensor(self)._clear()


@method
def _clear_to_zero_allocation(self: Tensor) -> None:
    _clear_data(self)


@method
def _is_dense_tensor_hold_allocation(self: Tensor) -> bool:
    return self._is_initialized()


# Gradients


@method
def detach_(self: Tensor) -> Tensor:
    if self._edge is not None and isinstance(self._edge.node, Leaf):
        self._edge.node.tensor = lambda: None  # Gradients on their way no longer reach it.
    self._edge = self._grad = None
    self._stop_gradient, self._retains_gradient = True, False
    return self


@method
def _zero_grads(self: Tensor) -> None:
    """Unlike after `clear_gradient`, the next gradient is added in, so the memory stays."""
    was_cleared = self._grad_is_cleared
    clear_gradient(self)
    self._grad_is_cleared = was_cleared


@method
def _copy_gradient_from(self: Tensor, other: Tensor) -> None:
    """Despite its name, it shares the memory."""
    if self._is_initialized() and self.dtype != other.dtype:
        raise RuntimeError(
            f"(PreconditionNotMet) Tensor {self.name} has different data type with Tensor "
            f"{other.name}"
        )
    self._grad = other.detach()


@method
def _unset_fake_empty(self: Tensor) -> None:
    self._grad_is_cleared = False


@method
def _grad_name(self: Tensor) -> str:
    return f"{self.name}@GRAD"


@method
def _grad_value(self: Tensor) -> DenseTensor | None:
    return None if self._grad is None else get_tensor(self._grad)


@method
def _inplace_version(self: Tensor) -> int:
    return self._storage.version


@method
def _bump_inplace_version(self: Tensor) -> None:
    self._storage.version += 1


@method
def _reset_grad_inplace_version(self: Tensor, set_to_zero: bool = True) -> None:
    if self._grad is not None and set_to_zero:
        self._grad._storage.version = 0


def _set_requires_grad(self: Tensor, value: bool) -> None:
    if not isinstance(value, bool):
        paddle_rejects(TypeError(f"requires_grad must be bool, but got {type(value)}"))
    self._stop_gradient = not value


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    _set_requires_grad(self, requires_grad)
    return self


_requires_grad = property(lambda self: not self._stop_gradient, _set_requires_grad)
setattr(Tensor, "requires_grad", _requires_grad)  # noqa: B010
setattr(Tensor, "grad_", vars(Tensor)["grad"])  # noqa: B010


# Kind


@method
def _numel(self: Tensor) -> int:
    return self.size


@method
def is_same_shape(self: Tensor, y: Tensor, /) -> bool:
    return self.shape == y.shape


@method
def _md5sum(self: Tensor) -> str:
    return hashlib.md5(self.numpy().tobytes(), usedforsecurity=False).hexdigest()


for _name, _getter in {
    "grad_fn": lambda self: edge_to(self).node,
    "inplace_version": _inplace_version,
    "_place_str": lambda self: str(self.place),
    # Every tensor is dense, and whole on its rank.
    "layout": lambda self: "NCHW",
    "type": lambda self: VarType.DENSE_TENSOR,
    "placements": lambda self: None,
}.items():
    setattr(Tensor, _name, property(_getter))
for _name in ("is_selected_rows", "is_sparse", "is_sparse_coo", "is_sparse_csr"):
    setattr(Tensor, _name, lambda self: False)
