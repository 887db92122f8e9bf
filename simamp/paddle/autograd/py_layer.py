"""Functions whose gradient the user writes."""

from collections.abc import Callable, Sequence
from typing import Any

from simamp.framework import user_gradients
from simamp.framework.gradients import keeper
from simamp.framework.tensor import Tensor

__all__ = ["PyLayer", "PyLayerContext"]


class PyLayerContext:
    def __init__(self) -> None:
        self.container: tuple[Any, ...] = ()
        self.non_differentiable: tuple[Tensor, ...] = ()
        self.not_inplace_tensors: tuple[Tensor, ...] = ()
        self.materialize_grads = True
        self._unpack: Callable[[Any], Any] | None = None

    def save_for_backward(self, *tensors: Tensor | Sequence[Tensor] | None) -> None:
        packing = keeper().packing
        self.container = tensors if packing is None else _each(packing.pack, tensors)
        self._unpack = None if packing is None else packing.unpack

    def saved_tensor(self) -> tuple[Any, ...]:
        return self.container if self._unpack is None else _each(self._unpack, self.container)

    def mark_non_differentiable(self, *args: Tensor) -> None:
        self.non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        self.not_inplace_tensors = args

    def set_materialize_grads(self, value: bool) -> None:
        self.materialize_grads = value


def _each(hook: Callable[[Any], Any], items: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(type(x)(map(hook, x)) if type(x) in (list, tuple) else hook(x) for x in items)


class PyLayer:
    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("You must implement the forward function for PyLayer.")

    @staticmethod
    def backward(ctx: Any, *args: Any) -> Any:
        raise NotImplementedError("You must implement the backward function for PyLayer.")

    @classmethod
    def apply(cls, *args: object, **kwargs: object) -> object:
        return user_gradients.apply(cls, PyLayerContext(), args, kwargs)
