"""Functions whose gradient the user writes."""

from typing import Any

from simamp.framework import user_gradients
from simamp.framework.tensor import Tensor

__all__ = ["PyLayer", "PyLayerContext"]


class PyLayerContext:
    def __init__(self) -> None:
        self.container: tuple[Tensor | None, ...] = ()
        self.non_differentiable: tuple[Tensor, ...] = ()
        self.materialize_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.container = tensors

    def saved_tensor(self) -> tuple[Tensor | None, ...]:
        return self.container

    def mark_non_differentiable(self, *args: Tensor) -> None:
        self.non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """An input that is handed back is never treated as changed in place."""

    def set_materialize_grads(self, value: bool) -> None:
        self.materialize_grads = value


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
