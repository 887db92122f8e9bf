"""Filling with given values."""

import numpy as np
from numpy.typing import ArrayLike

from simamp.framework.tensor import Tensor
from simamp.paddle.nn.initializer.initializer import Initializer
from simamp.paddle.tensor.creation import to_tensor

__all__ = ["Assign", "NumpyArrayInitializer"]


class NumpyArrayInitializer(Initializer):
    def __init__(self, value: ArrayLike | Tensor) -> None:
        self._value = value

    def forward(self, var: Tensor, block: object = None) -> None:
        var._write(to_tensor(self._value, var.dtype)._array)


class Assign(NumpyArrayInitializer):
    def __init__(self, value: ArrayLike | Tensor, name: str | None = None) -> None:
        super().__init__(np.array(value) if isinstance(value, list | tuple) else value)
