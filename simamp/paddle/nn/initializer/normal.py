"""Drawing from a normal distribution, whole or truncated."""

from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops
from simamp.paddle.nn.initializer.initializer import Initializer
from simamp.paddle.tensor.random import gaussian

__all__ = ["Normal", "NormalInitializer", "TruncatedNormal", "TruncatedNormalInitializer"]


class NormalInitializer(Initializer):
    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._mean, self._std_dev, self._seed = loc, scale, seed

    def forward(self, var: Tensor, block: object = None) -> None:
        var._write(gaussian(var.shape, self._mean, self._std_dev, self._seed, var.dtype)._array)


class Normal(NormalInitializer):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        super().__init__(mean, std)


class TruncatedNormalInitializer(Initializer):
    def __init__(
        self, loc: float = 0.0, scale: float = 1.0, seed: int = 0, a: float = -2.0, b: float = 2.0
    ) -> None:
        self._mean, self._std_dev, self._seed, self._a, self._b = loc, scale, seed, a, b

    def forward(self, var: Tensor, block: object = None) -> None:
        settings = self._mean, self._std_dev, self._seed, self._a, self._b
        var._write(_C_ops.truncated_gaussian_random(var.shape, *settings, var.dtype)._array)


class TruncatedNormal(TruncatedNormalInitializer):
    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        super().__init__(mean, std, a=a, b=b)
