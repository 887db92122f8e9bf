"""Filling with one value."""

from simamp.framework.dtypes import numpy_dtype
from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_mode
from simamp.framework.tensor import Tensor, run
from simamp.ops.creation import Fill, Full
from simamp.paddle.nn.initializer.initializer import Initializer

__all__ = ["Constant", "ConstantInitializer"]


class ConstantInitializer(Initializer):
    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._value, self._force_cpu = value, force_cpu

    def forward(self, var: Tensor, block: object = None) -> None:
        refuse("nn.initializer.ConstantInitializer", force_cpu=self._force_cpu)
        kind = Fill if current_mode().fills_in_place else Full
        op = kind(tuple(var.shape), numpy_dtype(var.dtype), self._value)
        var._write(run(op)._array)


class Constant(ConstantInitializer):
    def __init__(self, value: float = 0.0) -> None:
        super().__init__(value)
