"""The methods of Tensor that move it, or concern its gradient."""

from typing import Any

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.framework import tensor_internals
from simamp.framework.arguments import as_dtype
from simamp.framework.checks import expect_type
from simamp.framework.dtypes import numpy_dtype
from simamp.framework.gradients import clear_gradient, run_backward
from simamp.framework.graph.builder import builder
from simamp.framework.lacking import refuse
from simamp.framework.places import Place, kind_of, place_of
from simamp.framework.runtime import composition, current_machine
from simamp.framework.tensor import Tensor, method, moved, run
from simamp.ops.creation import Cast

__all__: list[str] = []


@method
def backward(
    self: Tensor,
    grad_tensor: Tensor | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    refuse("Tensor.backward", dump_backward_graph_path=dump_backward_graph_path)
    run_backward(self, grad_tensor, retain_graph)


@method
def clear_grad(self: Tensor) -> None:
    clear_gradient(self)


@method
def gradient(self: Tensor) -> Array | None:
    return None if self._grad is None else self._grad.numpy()


@method
def contiguous(x: Tensor) -> Tensor:
    """As in Paddle, a strided view itself stops being one."""
    if isinstance(x._array, np.ndarray) and not x.is_contiguous():
        x._rebind(np.array(x._array, order="C"))
    return x


@method
def copy_(self: Tensor, other: Tensor, blocking: bool = True) -> Tensor:
    expect_type(Tensor, ValueError, other=other)
    if self._is_initialized() and isinstance(other, Tensor) and other.shape != self.shape:
        assert other.dtype == self.dtype, f"copy_ cannot put {other.dtype} into {self.dtype}."
        self._rebind(other._array)
    elif self._is_initialized():
        self.set_value(other)
    else:
        self._write(other._array)
    return self


@method
def cpu(self: Tensor) -> Tensor:
    return moved(self, "cpu")


@method
def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """Moves it to the build's own kind of card, which may be an XPU."""
    card = current_machine().device
    if card.host is None:
        raise ValueError(f"No available device found: the simulated device is {card.name}.")
    return moved(self, place_of(card) if device_id is None else f"{kind_of(card)}:{device_id}")


@method
def to(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes a device, a dtype or both, or another tensor whose device and dtype to take."""
    device, dtype = kwargs.pop("device", None), kwargs.pop("dtype", None)
    for argument in (*args, kwargs.pop("other", None)):
        if isinstance(argument, Tensor):
            device, dtype = argument.place, argument.dtype
        elif isinstance(argument, Place) or (
            isinstance(argument, str) and not _names_dtype(argument)
        ):
            device = argument
        elif not isinstance(argument, bool | None):
            dtype = argument
    if unknown := kwargs.keys() - {"blocking", "non_blocking", "copy"}:
        raise TypeError(f"to() got an unexpected keyword argument {unknown.pop()!r}")
    result = self if dtype is None else as_dtype(self, dtype)
    result = result if device is None else moved(result, device)
    # Paddle never finds a dtype's name equal to the dtype, and so casts all the same.
    return (
        _copied(self)
        if result is self and (isinstance(dtype, str) or kwargs.get("copy"))
        else result
    )


def _copied(x: Tensor) -> Tensor:
    if composition() >= 2:
        copy = run(Cast(x._array.dtype), x)
    else:  # Its goldens show no op here.
        copy = tensor_internals._new_shared_tensor(x)
        copy._rebind(x._array)
    copy._stop_gradient = x._stop_gradient
    return copy


def _names_dtype(text: str) -> bool:
    try:
        numpy_dtype(text)
    except TypeError:
        return False
    return True


setattr(Tensor, "block", property(lambda self: builder().main.global_block()))  # noqa: B010
