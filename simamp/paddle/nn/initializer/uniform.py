"""Drawing evenly from a range."""

from simamp.framework.lacking import refuse
from simamp.framework.tensor import Tensor
from simamp.paddle.nn.initializer.initializer import Initializer
from simamp.paddle.tensor.random import uniform

__all__ = ["Uniform", "UniformInitializer"]


class UniformInitializer(Initializer):
    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        assert high >= low, "high should greater or equal than low"
        self._low, self._high, self._seed = low, high, seed
        self._diag_num, self._diag_step, self._diag_val = diag_num, diag_step, diag_val

    def forward(self, var: Tensor, block: object = None) -> None:
        refuse("nn.initializer.UniformInitializer", diag_num=self._diag_num > 0)
        var._write(uniform(var.shape, var.dtype, self._low, self._high, self._seed)._array)


class Uniform(UniformInitializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        super().__init__(low, high)
